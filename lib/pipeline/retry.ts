import type { Failure } from '../core/status.ts';
import { addSeconds } from '../db/database.ts';
import { updateIntent } from '../db/intents.ts';
import type { StoredIntent } from '../db/schema/intents.ts';
import type { UnitOfWork } from './unit-of-work.ts';
import { mustKeepLane } from './approvals/signed-approvals.ts';
import { giveUpLane } from './status.ts';
import { wake } from './wake.ts';

const FIRST_DELAY_SECONDS = 0.25;
const LONGEST_DELAY_SECONDS = 60;

/** Most waits end at once, so the longer one has lasted, the less often it is looked at. */
export const secondsToNextLook = (waitedSeconds: number): number =>
  Math.min(Math.max(Math.round(waitedSeconds / 10), 1), LONGEST_DELAY_SECONDS);

/** Puts a queued intent aside and frees its lane. Waiting behind our own payments uses up no attempt. */
export async function retryLater(unit: UnitOfWork, intent: StoredIntent, error: Failure): Promise<void> {
  const { locked, services } = unit;
  const behindOwn = error.code === 'payments_in_flight';
  const delay = behindOwn
    ? secondsToNextLook((locked.now.getTime() - intent.updatedAt.getTime()) / 1000)
    : Math.min(FIRST_DELAY_SECONDS * 2 ** (intent.attempts - 1), LONGEST_DELAY_SECONDS);
  await updateIntent(locked.tx, intent, {
    error,
    attempts: intent.attempts - (behindOwn ? 1 : 0),
    // Half, so that the delayed message is not turned away when the queue's clock runs ahead of ours.
    busyUntil: addSeconds(locked.now, delay / 2),
    dueAt: addSeconds(locked.now, delay + services.config.claimSeconds),
  });
  if (!mustKeepLane(services.config, intent)) await giveUpLane(unit, intent);
  services.log.info('intent_delayed', { intentId: intent.id, code: error.code, attempts: intent.attempts });
  unit.afterCommit(() => wake(services, intent.id, delay));
}
