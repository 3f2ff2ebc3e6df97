import { isHousekeeping } from '../intent/housekeeping.ts';
import { drawsOf } from '../intent/outflow.ts';
import { type Failure, type IntentStatus, isAtRest, isFinal } from '../intent/record.ts';
import { Refusal } from '../intent/refusal.ts';
import { redactSecrets } from '../intent/secrets.ts';
import { countsTowardHalt } from '../policy/decision.ts';
import type { Books } from '../store/books.ts';
import { release } from '../store/budget.ts';
import type { ActivityRecord } from '../store/chain.ts';
import { addSeconds } from '../store/database.ts';
import { type IntentChanges, updateIntent } from '../store/intents.ts';
import { type LaneUse, releaseLane } from '../store/lanes.ts';
import type { StoredIntent } from '../store/schema/intents.ts';
import type { Change } from './change.ts';
import { countFailure, forgetFailures } from './halt.ts';
import { handOutLanes, wake, wakeThoseBehind } from './wake.ts';

/** Every legal change of status. Only gate 8, holding ledger proof, moves an intent out of the last two rows. */
export const STATUS_TABLE: Partial<Record<IntentStatus, readonly IntentStatus[]>> = {
  queued: [
    'awaiting_approval',
    'awaiting_signature',
    'signing',
    'denied',
    'failed',
    'cancelled',
    'dead_letter',
  ],
  awaiting_approval: ['queued', 'rejected', 'expired', 'cancelled'],
  awaiting_signature: ['queued', 'expired', 'cancelled'],
  dead_letter: ['queued', 'cancelled'],
  // Only an x402 payment expires from here.
  signing: ['submitted', 'confirmed', 'failed', 'queued', 'expired'],
  submitted: ['confirmed', 'failed', 'queued', 'expired'],
};

export const hasLiveEnvelope = ({ status }: StoredIntent): boolean =>
  status === 'signing' || status === 'submitted';

export const failure = (code: string, message: string): Failure => ({
  code,
  message: redactSecrets(message),
});

function authorisationOf({ decision, status, approvalId }: StoredIntent): ActivityRecord['authorisation'] {
  if (decision.result === 'allow') return 'automatic';
  if (decision.result === 'deny' || ['rejected', 'expired', 'cancelled'].includes(status)) return 'none';
  return approvalId === null || status === 'awaiting_approval' ? 'pending' : 'approved';
}

export function recordIntent(
  books: Books,
  intent: StoredIntent,
  event: string,
  details?: Record<string, unknown>,
): void {
  const { id: intentId, intentHash, status, decision, simulation, txHash, error } = intent;
  const authorisation = authorisationOf(intent);
  books.record({
    event,
    intentId,
    intent: intent.intent,
    intentHash,
    status,
    decision,
    authorisation,
    simulation,
    txHash,
    error,
    details,
  });
}

export async function giveUpLane(change: Change, intent: StoredIntent, use?: LaneUse): Promise<void> {
  if (await releaseLane(change.books.tx, intent.id, use)) {
    change.afterCommit(() => handOutLanes(change.services, 1));
  }
}

export interface Move extends IntentChanges {
  details?: Record<string, unknown>;
  /** The ledger's history shows what a restored database has forgotten, so the table does not apply. */
  reconciled?: true;
}

/** The one place where a status changes, with its hold, its lane, its record and the count toward a halt. */
export async function moveIntent(
  change: Change,
  from: StoredIntent,
  status: IntentStatus,
  { details, reconciled, ...changes }: Move = {},
): Promise<StoredIntent> {
  const { books, services } = change;
  const allowed = reconciled
    ? !isFinal(from.status) && !hasLiveEnvelope(from)
    : STATUS_TABLE[from.status]?.includes(status);
  if (!allowed) {
    throw new Refusal(409, 'wrong_status', `An intent that is ${from.status} cannot become ${status}.`);
  }
  const intent = await updateIntent(books.tx, from, {
    status,
    waitingForLane: false,
    busyUntil: null,
    dueAt: isAtRest(status) ? null : addSeconds(books.now, services.config.claimSeconds),
    updatedAt: books.now,
    ...changes,
  });
  recordIntent(books, intent, `intent.${status}`, details);

  if (from.status === 'queued' && status !== 'signing') await giveUpLane(change, intent);
  if (hasLiveEnvelope(from) && !hasLiveEnvelope(intent))
    change.afterCommit(() => wakeThoseBehind(services, intent.agentId));
  if (status === 'queued') change.afterCommit(() => wake(services, intent.id));
  const draws = drawsOf(intent.intent);
  if (isFinal(status))
    for (const [asset, stroops] of draws)
      await books.changeBudget(asset, (budget) => release(budget, stroops));

  if (isHousekeeping(intent.intent)) return intent;
  if (status === 'confirmed' && intent.intent.type !== 'trustline') await forgetFailures(books);
  if (status === 'failed' || (status === 'denied' && countsTowardHalt(intent.decision.rule)))
    await countFailure(change);
  return intent;
}
