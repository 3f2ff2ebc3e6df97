import { eq } from 'drizzle-orm';
import type { Simulation } from '../../intent/record.ts';
import type { Decision } from '../../policy/decision.ts';
import { findApproval } from '../../store/approvals.ts';
import { addSeconds } from '../../store/database.ts';
import { approvals } from '../../store/schema/approvals.ts';
import type { StoredIntent } from '../../store/schema/intents.ts';
import type { Change } from '../change.ts';
import { takeTurnToAsk } from '../people/attention.ts';
import { quorumFor, satisfiesSigner } from '../people/signed-approvals.ts';
import { failure, moveIntent } from '../status.ts';

// Gate 3.

/** Votes are counted against today's policy: a quorum raised since, or a key revoked since, asks again. */
export async function isAuthorised(
  change: Change,
  intent: StoredIntent,
  decision: Decision,
): Promise<boolean> {
  const { books } = change;
  if (decision.result !== 'requires_approval') return decision.result === 'allow';
  const approval = await findApproval(books.tx, intent.approvalId);
  if (approval?.status !== 'approved' || approval.intentHash !== intent.intentHash) return false;
  const subjects = new Set(
    approval.votes.filter((vote) => vote.decision === 'approve').map((vote) => vote.subject),
  );
  if ((await books.policy()).approvals.forbidSelfApproval) subjects.delete(intent.submittedBy);
  return subjects.size >= (await quorumFor(change, intent)) && satisfiesSigner(change, intent, approval);
}

/** An intent for which nobody may be asked ends here. As a cancellation, it does not count toward a pause. */
async function mayAsk(change: Change, intent: StoredIntent, decision: Decision): Promise<boolean> {
  const refusal = await takeTurnToAsk(change.books, intent.intent);
  if (refusal)
    await moveIntent(change, intent, 'cancelled', {
      decision,
      error: failure(refusal.code, refusal.message),
    });
  return !refusal;
}

export async function askForSignature(
  change: Change,
  intent: StoredIntent,
  decision: Decision,
  simulation: Simulation,
): Promise<void> {
  const { books } = change;
  if (!(await mayAsk(change, intent, decision))) return;
  const signBy = intent.signBy ?? addSeconds(books.now, (await books.policy()).approvals.expiresAfterSeconds);
  await moveIntent(change, intent, 'awaiting_signature', {
    decision,
    simulation,
    signBy,
    dueAt: signBy,
    error: null,
    attempts: 0,
  });
}

export async function askForApproval(
  change: Change,
  intent: StoredIntent,
  decision: Decision,
  simulation: Simulation,
): Promise<void> {
  const { books, services } = change;
  const { expiresAfterSeconds } = (await books.policy()).approvals;
  if (intent.approvalId !== null) {
    await books.tx.update(approvals).set({ status: 'cancelled' }).where(eq(approvals.id, intent.approvalId));
  }
  if (!(await mayAsk(change, intent, decision))) return;
  const approvalId = services.runtime.newId('apr');
  await books.tx.insert(approvals).values({
    id: approvalId,
    agentId: intent.agentId,
    ownerId: books.agent.ownerId,
    intentId: intent.id,
    intentHash: intent.intentHash,
    status: 'pending',
    required: await quorumFor(change, intent),
    votes: [],
    expiresAt: addSeconds(books.now, expiresAfterSeconds),
    createdAt: books.now,
  });
  const asked = {
    approvalId,
    decision,
    simulation,
    error: null,
    attempts: 0,
    signerReady: false,
    signBy: null,
    details: { approvalId },
  };
  await moveIntent(change, intent, 'awaiting_approval', asked);
}
