import { LONGEST_DELAY_SECONDS, secondsToNextLook } from '../core/backoff.ts';
import type { Failure } from '../core/status.ts';
import { addSeconds } from '../db/database.ts';
import type { StoredIntent } from '../db/schema/intents.ts';
import { mustKeepLane } from './approvals/signed-approvals.ts';
import { giveUpLane } from './status.ts';
import type { UnitOfWork } from './unit-of-work.ts';
import { wake } from './wake.ts';

const FIRST_DELAY_SECONDS = 0.25;

/** Puts a queued intent aside and frees its lane. Waiting behind our own payments uses up no try. */
export function retryLater(unit: UnitOfWork, intent: StoredIntent, error: Failure): void {
  const { locked, services } = unit;
  const behindOwn = error.code === 'payments_in_flight';
  const delay = behindOwn
    ? secondsToNextLook((locked.now.getTime() - intent.updatedAt.getTime()) / 1000)
    : Math.min(FIRST_DELAY_SECONDS * 2 ** (intent.tries - 1), LONGEST_DELAY_SECONDS);
  locked.saveIntent(intent, {
    error,
    tries: intent.tries - (behindOwn ? 1 : 0),
    // Half, so that the delayed message is not turned away when the queue's clock runs ahead of ours.
    busyUntil: addSeconds(locked.now, delay / 2),
    dueAt: addSeconds(locked.now, delay + services.config.claimSeconds),
  });
  if (!mustKeepLane(services.config, intent)) giveUpLane(unit, intent);
  unit.afterCommit(() => {
    services.log.info('intent_delayed', { intentId: intent.id, code: error.code, attempts: intent.tries });
    return wake(services, intent.id, delay);
  });
}
