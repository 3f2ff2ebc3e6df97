import { eq } from 'drizzle-orm';
import type { Simulation } from '../../core/status.ts';
import type { Decision } from '../../policy/decision.ts';
import { addSeconds } from '../../db/database.ts';
import { approvals } from '../../db/schema/approvals.ts';
import type { StoredIntent } from '../../db/schema/intents.ts';
import type { UnitOfWork } from '../unit-of-work.ts';
import { takeTurnToAsk } from '../approvals/attention.ts';
import { isApproved, openApproval } from '../approvals/open.ts';
import { isRowAuthorised } from '../batches/approval.ts';
import { failure, moveIntent } from '../status.ts';

// Gate 3.

export async function isAuthorised(
  unit: UnitOfWork,
  intent: StoredIntent,
  decision: Decision,
): Promise<boolean> {
  if (intent.batchId !== null) return isRowAuthorised(unit, intent.batchId, decision);
  return decision.result === 'requires_approval' ? isApproved(unit, intent) : decision.result === 'allow';
}

/** An intent for which nobody may be asked ends here. As a cancellation, it does not count toward a pause. */
async function mayAsk(unit: UnitOfWork, intent: StoredIntent, decision: Decision): Promise<boolean> {
  // Those that wait are counted in the database.
  await unit.locked.flush();
  const refusal = await takeTurnToAsk(unit.locked, intent.intent);
  if (refusal)
    await moveIntent(unit, intent, 'cancelled', {
      decision,
      error: failure(refusal.code, refusal.message),
    });
  return !refusal;
}

export async function askForSignature(
  unit: UnitOfWork,
  intent: StoredIntent,
  decision: Decision,
  simulation: Simulation,
): Promise<void> {
  const { locked } = unit;
  if (!(await mayAsk(unit, intent, decision))) return;
  const signBy =
    intent.signBy ?? addSeconds(locked.now, (await locked.policy()).approvals.expiresAfterSeconds);
  await moveIntent(unit, intent, 'awaiting_signature', {
    decision,
    simulation,
    signBy,
    dueAt: signBy,
    error: null,
    tries: 0,
  });
}

export async function askForApproval(
  unit: UnitOfWork,
  intent: StoredIntent,
  decision: Decision,
  simulation: Simulation,
): Promise<void> {
  const { locked } = unit;
  if (intent.approvalId !== null) {
    await locked.tx.update(approvals).set({ status: 'cancelled' }).where(eq(approvals.id, intent.approvalId));
  }
  if (!(await mayAsk(unit, intent, decision))) return;
  const approvalId = await openApproval(unit, intent);
  const asked = {
    approvalId,
    decision,
    simulation,
    error: null,
    tries: 0,
    signerReady: false,
    signBy: null,
    details: { approvalId },
  };
  await moveIntent(unit, intent, 'awaiting_approval', asked);
}
