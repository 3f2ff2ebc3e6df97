import { setTimeout as sleep } from 'node:timers/promises';
import { createLogger, describeError } from '../../core/log.ts';
import { refuseNearMisses } from '../settings/near-miss.ts';
import { writeLine } from './metrics.ts';

export const log = createLogger(writeLine);

/** Wraps every function's handler. */
export function entry<Event, Result>(
  handle: (event: Event) => Promise<Result>,
): (event: Event) => Promise<Result> {
  // The stack spells them right, but the console lets anyone add one.
  refuseNearMisses(process.env, 'server');
  return async (event) => {
    // Timers stand still while Lambda freezes a process. The pool's must run, and drop what has gone stale.
    await sleep(0);
    try {
      return await handle(event);
    } catch (error) {
      // Lambda logs what is thrown in full, and a failed query lists its parameters.
      // oxlint-disable-next-line preserve-caught-error
      throw new Error(describeError(error));
    }
  };
}
