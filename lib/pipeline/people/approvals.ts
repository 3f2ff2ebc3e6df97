import { and, eq, lte } from 'drizzle-orm';
import { type ApprovalSignature, pinOf } from '../../intent/approval.ts';
import { Refusal } from '../../intent/refusal.ts';
import type { Books } from '../../store/books.ts';
import { NOW, one } from '../../store/database.ts';
import { readDeployment } from '../../store/deployment.ts';
import { type ApprovalRecord, approvals, type Vote } from '../../store/schema/approvals.ts';
import type { StoredIntent } from '../../store/schema/intents.ts';
import { assertNotJustMade } from '../agents/new-keys.ts';
import { assertKeyStands, type Caller } from '../caller.ts';
import { type Change, changeIntent } from '../change.ts';
import { eachAlone } from '../each-alone.ts';
import { type Services, SYSTEM } from '../services.ts';
import { assertSignatureCounts, quorumFor } from './signed-approvals.ts';
import { failure, moveIntent, recordIntent } from '../status.ts';

const MAX_EXPIRED_PER_SWEEP = 500;

export type Ballot =
  | { decision: 'approve'; intentHash: string; signature?: ApprovalSignature | undefined }
  | { decision: 'reject'; comment?: string | undefined };

export const canApprove = ({ role }: Caller): boolean => role === 'approver' || role === 'owner';

/** Approvals change only under their agent's lock. */
export async function saveApproval(
  books: Books,
  id: string,
  changes: Partial<ApprovalRecord>,
): Promise<ApprovalRecord> {
  return one(await books.tx.update(approvals).set(changes).where(eq(approvals.id, id)).returning());
}

/** Reads the approval afresh under the lock, and expires it first if its time has passed. */
function changeApproval<Result>(
  services: Services,
  { id, intentId, agentId }: ApprovalRecord,
  actor: Caller | typeof SYSTEM,
  work: (change: Change, intent: StoredIntent, approval: ApprovalRecord) => Promise<Result>,
): Promise<Result> {
  return changeIntent(services, { id: intentId, agentId }, actor, async (change, intent) => {
    const { books } = change;
    const approval = one(await books.tx.select().from(approvals).where(eq(approvals.id, id)));
    if (approval.status !== 'pending' || approval.expiresAt > books.now)
      return work(change, intent, approval);
    const error = failure('approval_expired', 'Nobody approved it in time.');
    return work(
      change,
      await moveIntent(change, intent, 'expired', { error }),
      await saveApproval(books, id, { status: 'expired' }),
    );
  });
}

async function assertMayVote(
  books: Books,
  intent: StoredIntent,
  approval: ApprovalRecord,
  caller: Caller,
  ballot: Ballot,
): Promise<void> {
  if (!canApprove(caller))
    throw new Refusal(403, 'forbidden', 'Only an approver or the owner can decide an approval.');
  await assertKeyStands(books, caller);
  if (approval.status !== 'pending')
    throw new Refusal(409, 'already_decided', `This approval is already ${approval.status}.`);
  if (ballot.decision === 'reject') return;
  if (ballot.intentHash !== approval.intentHash) {
    throw new Refusal(
      409,
      'hash_mismatch',
      'intentHash: is not the hash of the intent that this approval is for.',
    );
  }
  if ((await books.policy()).approvals.forbidSelfApproval && caller.subject === intent.submittedBy) {
    throw new Refusal(403, 'self_approval', 'Whoever submitted an intent may not approve it.');
  }
}

/** One rejection decides; approvals decide once they reach the quorum. */
export async function vote(
  services: Services,
  ref: ApprovalRecord,
  caller: Caller,
  ballot: Ballot,
): Promise<ApprovalRecord> {
  const decided = await changeApproval(services, ref, caller, async (change, intent, approval) => {
    const { books } = change;
    if (approval.status === 'expired') return approval;
    await assertMayVote(books, intent, approval, caller, ballot);
    if (ballot.decision === 'approve') await assertNotJustMade(change, intent, caller);

    const comment = ballot.decision === 'reject' ? ballot.comment : undefined;
    const signature = ballot.decision === 'approve' ? ballot.signature : undefined;
    // A repeat replaces the voter's earlier vote, and is of use only when the quorum has since been lowered.
    const others = approval.votes.filter(
      ({ subject }) => ballot.decision === 'reject' || subject !== caller.subject,
    );
    const required = await quorumFor(change, intent);
    if (others.length < approval.votes.length && approval.votes.length < required) {
      throw new Refusal(409, 'already_voted', 'You have already approved this. It needs another person.');
    }
    if (ballot.decision === 'approve')
      assertSignatureCounts(change, intent, { ...approval, votes: others }, signature);
    const cast: Vote = {
      subject: caller.subject,
      keyId: caller.keyId,
      decision: ballot.decision,
      comment,
      signature,
      at: books.now.toISOString(),
    };
    const votes = [...others, cast];
    recordIntent(books, intent, 'approval.voted', {
      approvalId: approval.id,
      decision: ballot.decision,
      comment,
      signedBy: signature && pinOf(signature),
    });

    if (ballot.decision === 'reject') {
      await moveIntent(change, intent, 'rejected', {
        error: failure('approval_rejected', 'An approver rejected it.'),
      });
      return saveApproval(books, approval.id, { votes, status: 'rejected' });
    }
    if (votes.length >= required) await moveIntent(change, intent, 'queued');
    return saveApproval(books, approval.id, {
      votes,
      required,
      status: votes.length >= required ? 'approved' : 'pending',
    });
  });
  // Thrown out here, so that the expiry which this call may have found is committed.
  if (decided.status === 'expired')
    throw new Refusal(410, 'approval_expired', 'This approval has expired. Submit the intent again.');
  return decided;
}

export async function expireApprovals(services: Services): Promise<void> {
  // In a restored database, what waits here may have been approved and paid.
  if (services.config.held || (await readDeployment(services.db.sql)).heldSince) return;
  const overdue = await services.db.sql
    .select()
    .from(approvals)
    .where(and(eq(approvals.status, 'pending'), lte(approvals.expiresAt, NOW)))
    .orderBy(approvals.expiresAt)
    .limit(MAX_EXPIRED_PER_SWEEP);
  await eachAlone(overdue, (approval) => changeApproval(services, approval, SYSTEM, async () => {}));
}
