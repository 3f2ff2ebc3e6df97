import { eq } from 'drizzle-orm';
import type { Simulation } from '../../core/status.ts';
import type { Decision } from '../../policy/decision.ts';
import { addSeconds } from '../../db/database.ts';
import { approvals } from '../../db/schema/approvals.ts';
import type { StoredIntent } from '../../db/schema/intents.ts';
import type { UnitOfWork } from '../unit-of-work.ts';
import { takeTurnToAsk } from '../approvals/attention.ts';
import { quorumFor, satisfiesSigner } from '../approvals/signed-approvals.ts';
import { withStandingVotes } from '../approvals/standing-votes.ts';
import { failure, moveIntent } from '../status.ts';

// Gate 3.

/** Votes are counted against today's policy: a quorum raised since, or a key revoked since, asks again. */
export async function isAuthorised(
  unit: UnitOfWork,
  intent: StoredIntent,
  decision: Decision,
): Promise<boolean> {
  const { locked } = unit;
  if (decision.result !== 'requires_approval') return decision.result === 'allow';
  const approval = await withStandingVotes(locked.tx, intent.approvalId);
  if (approval?.status !== 'approved' || approval.intentHash !== intent.intentHash) return false;
  const subjects = new Set(
    approval.votes.filter((vote) => vote.decision === 'approve').map((vote) => vote.subject),
  );
  if ((await locked.policy()).approvals.forbidSelfApproval) subjects.delete(intent.submittedBy);
  return subjects.size >= (await quorumFor(unit, intent)) && satisfiesSigner(unit, intent, approval);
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
  const { locked, services } = unit;
  const { expiresAfterSeconds } = (await locked.policy()).approvals;
  if (intent.approvalId !== null) {
    await locked.tx.update(approvals).set({ status: 'cancelled' }).where(eq(approvals.id, intent.approvalId));
  }
  if (!(await mayAsk(unit, intent, decision))) return;
  const approvalId = services.runtime.newId('apr');
  await locked.tx.insert(approvals).values({
    id: approvalId,
    agentId: intent.agentId,
    ownerId: locked.agent.ownerId,
    intentId: intent.id,
    intentHash: intent.intentHash,
    status: 'pending',
    required: await quorumFor(unit, intent),
    votes: [],
    expiresAt: addSeconds(locked.now, expiresAfterSeconds),
    createdAt: locked.now,
  });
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
