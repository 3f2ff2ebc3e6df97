import { LONGEST_DELAY_SECONDS, secondsToNextLook } from '../core/backoff.ts';
import type { Failure } from '../core/status.ts';
import { addSeconds } from '../db/database.ts';
import type { StoredIntent } from '../db/schema/intents.ts';
import { keptPair } from '../settlement/attempts.ts';
import { failure, giveUpLane } from './status.ts';
import type { UnitOfWork } from './unit-of-work.ts';
import { wake } from './wake.ts';

const FIRST_DELAY_SECONDS = 0.25;

export const LANE_BUSY = failure(
  'payments_in_flight',
  'Another payment has the lane that it must be built on again.',
);

/** An intent that keeps its pair keeps that lane too, so that nothing else of ours is signed for the pair. */
export function leaveLane(unit: UnitOfWork, intent: StoredIntent): void {
  const { attempt, lane } = unit.locked.stateOf(intent.id);
  if (!lane || lane.address !== keptPair(attempt)?.source) giveUpLane(unit, intent);
}

/** Puts a queued intent aside. Waiting behind our own payments uses up no try. */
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
  leaveLane(unit, intent);
  unit.afterCommit(() => {
    const { id: intentId, requestId } = intent;
    services.log.info('intent_delayed', { requestId, intentId, code: error.code, attempts: intent.tries });
    return wake(services, intent.id, delay);
  });
}
