import { type Stage, STAGES, type Timings } from '../core/progress.ts';
import type { IntentStatus } from '../core/status.ts';
import type { StoredIntent } from '../db/schema/intents.ts';

// How long each gate took. It is written with a change of status, so it costs no round trip.

/** Whose time it is when an intent is in a status, and no gate is at work on it. */
const WAITING_IN: Partial<Record<IntentStatus, Stage>> = {
  awaiting_approval: 'authorise',
  awaiting_signature: 'sign',
  signing: 'sign',
  submitted: 'submit',
};

/** Gates 1 and 2 run before the intent is stored. */
const SINCE_CREATION = STAGES.slice(2);

const add = (timings: Timings, stage: Stage, ms: number): Timings => ({
  ...timings,
  [stage]: Math.round(((timings[stage] ?? 0) + Math.max(ms, 0)) * 100) / 100,
});

/** Returns a function that gives the milliseconds since now. */
export function stopwatch(): () => number {
  const began = performance.now();
  return () => Math.round((performance.now() - began) * 100) / 100;
}

/** What gates have spent on intents within one transaction. */
export class GateTimes {
  readonly #spent = new Map<string, Timings>();

  add(intentIds: readonly string[], stage: Stage, ms: number): void {
    for (const id of intentIds) this.#spent.set(id, add(this.#spent.get(id) ?? {}, stage, ms));
  }

  async time<Result>(
    intentIds: readonly string[],
    stage: Stage,
    work: () => Result | Promise<Result>,
  ): Promise<Result> {
    const elapsed = stopwatch();
    const result = await work();
    this.add(intentIds, stage, elapsed());
    return result;
  }

  /** As it leaves its status. Time that no gate has claimed was spent waiting in that status. */
  close({ id, status, createdAt, timings: before }: StoredIntent, now: Date): Timings | null {
    if (before === null) return null;
    let timings = before;
    for (const [stage, ms] of Object.entries(this.#spent.get(id) ?? {}))
      timings = add(timings, stage as Stage, ms ?? 0);
    this.#spent.delete(id);
    const claimed = SINCE_CREATION.reduce((sum, stage) => sum + (timings[stage] ?? 0), 0);
    return add(timings, WAITING_IN[status] ?? 'queue', now.getTime() - createdAt.getTime() - claimed);
  }
}
