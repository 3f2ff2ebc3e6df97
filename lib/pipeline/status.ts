import { taskIdOf } from '../budgets/tasks.ts';
import { Refusal } from '../core/refusal.ts';
import { redactSecrets } from '../core/secrets.ts';
import { type Failure, type IntentStatus, isAtRest, isFinal } from '../core/status.ts';
import type { ActivityEvent, ActivityRecord } from '../db/chain.ts';
import { addSeconds } from '../db/database.ts';
import type { IntentChanges } from '../db/intents.ts';
import type { StoredIntent } from '../db/schema/intents.ts';
import { planOf } from '../kinds/kinds.ts';
import { countsTowardPause } from '../policy/decision.ts';
import { countFailure, forgetFailures } from './automatic-pause.ts';
import { noteRow } from './batches/progress.ts';
import { mustKeepLane } from './batches/signed-pair.ts';
import type { LockedAgent } from './locked-agent.ts';
import { tellWitness } from './tell-witness.ts';
import type { UnitOfWork } from './unit-of-work.ts';
import { assertConfirmed, isUnreconciled, UNPROVEN } from './unproven.ts';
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
  // Only an auth entry's intent expires from here.
  signing: ['submitted', 'confirmed', 'failed', 'queued', 'expired', 'dead_letter'],
  submitted: ['confirmed', 'failed', 'queued', 'expired', 'dead_letter'],
};

export const hasLiveAttempt = ({ status }: StoredIntent): boolean =>
  status === 'signing' || status === 'submitted';

export const failure = (code: string, message: string): Failure => ({
  code,
  message: redactSecrets(message),
});

function authorisationOf(intent: StoredIntent): ActivityRecord['authorisation'] {
  const { decision, status, approvalId, batchId } = intent;
  // A row that would be allowed alone may owe its payment to its batch's approval.
  if (decision.result === 'allow' && (batchId === null || approvalId === null)) return 'automatic';
  if (decision.result === 'deny' || ['rejected', 'expired', 'cancelled'].includes(status)) return 'none';
  return approvalId === null || status === 'awaiting_approval' ? 'pending' : 'approved';
}

export function eventOf(
  intent: StoredIntent,
  event: string,
  details?: Record<string, unknown>,
): ActivityEvent {
  const { id: intentId, intentHash, status, decision, simulation, txHash, error } = intent;
  const authorisation = authorisationOf(intent);
  const [taskId, batchId] = [taskIdOf(intent), intent.batchId];
  return {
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
    details:
      taskId || batchId ? { ...details, ...(taskId && { taskId }), ...(batchId && { batchId }) } : details,
  };
}

export function recordIntent(
  locked: LockedAgent,
  intent: StoredIntent,
  event: string,
  details?: Record<string, unknown>,
): void {
  locked.record(eventOf(intent, event, details));
}

/** Wakes the intent or, once for them all, whichever leads its lane's pack by the commit. */
export function wakePack(unit: UnitOfWork, { id }: StoredIntent): void {
  const { locked, services } = unit;
  const lane = locked.laneOf(id);
  if (!lane) return unit.afterCommit(() => wake(services, id));
  unit.afterCommit(
    async () => (lane.intentId === null ? undefined : wake(services, lane.intentId)),
    lane.address,
  );
}

export function giveUpLane(unit: UnitOfWork, intent: StoredIntent): void {
  if (unit.locked.laneOf(intent.id)?.intentId === intent.id) wakePack(unit, intent);
  unit.locked.releaseLane(intent);
  unit.afterCommit(() => handOutLanes(unit.services), 'lanes');
}

/** From a live attempt, gate 8 decides. */
async function leavesLane(unit: UnitOfWork, from: StoredIntent, to: IntentStatus): Promise<boolean> {
  if (from.status === 'awaiting_approval')
    return to !== 'queued' && from.batchId !== null && from.attemptId !== null;
  if (from.status !== 'queued' || to === 'signing') return false;
  return to !== 'awaiting_approval' || !(await mustKeepLane(unit, from));
}

/** That a waiting intent is unpaid is only the database's word. */
function assertNeverPaid(locked: LockedAgent, intent: StoredIntent): void {
  if (isUnreconciled(locked.agent, intent)) {
    const detail =
      'The database was restored, and this intent may have been paid. Wait until its agent is reconciled.';
    throw new Refusal(409, UNPROVEN, detail);
  }
  assertConfirmed(locked);
}

export interface Move extends IntentChanges {
  details?: Record<string, unknown>;
  /** The ledger's history shows what a restored database has forgotten, so the table does not apply. */
  reconciled?: true;
}

/** The one place where a status changes, with its reservations, its lane, its record and the count toward a pause. */
export async function moveIntent(
  unit: UnitOfWork,
  from: StoredIntent,
  status: IntentStatus,
  { details, reconciled, ...changes }: Move = {},
): Promise<StoredIntent> {
  const { locked, services } = unit;
  const allowed = reconciled
    ? !isFinal(from.status) && !hasLiveAttempt(from)
    : STATUS_TABLE[from.status]?.includes(status);
  if (!allowed) {
    throw new Refusal(409, 'wrong_status', `An intent that is ${from.status} cannot become ${status}.`);
  }
  if (!reconciled && isFinal(status) && !hasLiveAttempt(from)) assertNeverPaid(locked, from);
  const intent = locked.saveIntent(from, {
    status,
    waitingForLane: false,
    busyUntil: null,
    dueAt:
      isAtRest(status) || status === 'submitted'
        ? null
        : addSeconds(locked.now, services.config.claimSeconds),
    updatedAt: locked.now,
    timings: locked.gateTimes.close(from, locked.now),
    ...changes,
  });
  recordIntent(locked, intent, `intent.${status}`, details);

  if (await leavesLane(unit, from, status)) giveUpLane(unit, intent);
  if (hasLiveAttempt(from) && !hasLiveAttempt(intent))
    unit.afterCommit(() => wakeThoseBehind(services, intent.agentId), 'behind');
  if (status === 'queued' && !intent.waitingForLane) wakePack(unit, intent);
  // Before the caller hears of it, so that no restore can bring the intent back unnoticed.
  if ((status === 'cancelled' || status === 'rejected') && locked.actor.role !== 'system')
    unit.afterCommit(() => tellWitness(services), 'witness');
  // Gate 8 has posted whatever was spent.
  if (isFinal(status)) await locked.budgets.void(intent.id);

  const plan = planOf(intent.intent);
  if (plan.system) return intent;
  const failed = status === 'failed' || (status === 'denied' && countsTowardPause(intent.decision.rule));
  if (intent.batchId !== null) {
    if (isAtRest(status)) noteRow(unit, intent.batchId, intent, failed);
  } else if (failed) await countFailure(unit, intent);
  else if (status === 'confirmed' && plan.clearsFailures) await forgetFailures(locked, intent);
  return intent;
}
