import { and, eq, lte } from 'drizzle-orm';
import { type ApprovalSignature, pinOf } from '../../kinds/approval.ts';
import { Refusal } from '../../core/refusal.ts';
import type { LockedAgent } from '../locked-agent.ts';
import { NOW, one } from '../../db/database.ts';
import { isOnHold, readDeployment } from '../../db/deployment.ts';
import { type ApprovalRecord, approvals, type Vote } from '../../db/schema/approvals.ts';
import { readBatch, recordBatch } from '../batches/progress.ts';
import { refuseBatch, startBatch } from '../batches/status.ts';
import { type Asked, intentOf } from './asked.ts';
import { assertNotJustMade } from './new-keys.ts';
import { assertNotStopped } from './not-stopped.ts';
import { assertKeyStands, type Caller } from '../caller.ts';
import { type UnitOfWork, changeAgent } from '../unit-of-work.ts';
import { eachAlone } from '../../core/each-alone.ts';
import { type Services, SYSTEM } from '../services.ts';
import { assertSignatureCounts, quorumFor } from './signed-approvals.ts';
import { failure, moveIntent, recordIntent } from '../status.ts';

const MAX_EXPIRED_PER_SWEEP = 500;

const ENDINGS = {
  rejected: failure('approval_rejected', 'An approver rejected it.'),
  expired: failure('approval_expired', 'Nobody approved it in time.'),
};

export type Ballot =
  | { decision: 'approve'; intentHash: string; signature?: ApprovalSignature | undefined }
  | { decision: 'reject'; comment?: string | undefined };

/** Approvals change only under their agent's lock. */
export async function saveApproval(
  locked: LockedAgent,
  id: string,
  changes: Partial<ApprovalRecord>,
): Promise<ApprovalRecord> {
  return one(await locked.tx.update(approvals).set(changes).where(eq(approvals.id, id)).returning());
}

/** Lets it go, or ends it. */
function decide(unit: UnitOfWork, asked: Asked, outcome: 'approved' | keyof typeof ENDINGS): Promise<Asked> {
  if (outcome === 'approved')
    return 'head' in asked ? startBatch(unit, asked) : moveIntent(unit, asked, 'queued');
  const error = ENDINGS[outcome];
  return 'head' in asked
    ? refuseBatch(unit, asked, outcome, error)
    : moveIntent(unit, asked, outcome, { error });
}

async function lockAsked(locked: LockedAgent, { intentId, batchId }: ApprovalRecord): Promise<Asked> {
  if (intentId === null) return readBatch(locked, batchId ?? '');
  await locked.lockIntents([intentId]);
  return locked.stateOf(intentId).intent;
}

/** Reads the approval afresh under the lock, and expires it first if its time has passed. */
function changeApproval<Result>(
  services: Services,
  ref: ApprovalRecord,
  actor: Caller | typeof SYSTEM,
  work: (unit: UnitOfWork, asked: Asked, approval: ApprovalRecord) => Promise<Result>,
): Promise<Result> {
  return changeAgent(services, ref.agentId, actor, async (unit) => {
    const { locked } = unit;
    const asked = await lockAsked(locked, ref);
    const approval = one(await locked.tx.select().from(approvals).where(eq(approvals.id, ref.id)));
    if (approval.status !== 'pending' || approval.expiresAt > locked.now || locked.agent.unreconciledSince)
      return work(unit, asked, approval);
    const expired = await decide(unit, asked, 'expired');
    return work(unit, expired, await saveApproval(locked, ref.id, { status: 'expired' }));
  });
}

async function assertMayVote(
  locked: LockedAgent,
  asked: Asked,
  approval: ApprovalRecord,
  caller: Caller,
  ballot: Ballot,
): Promise<void> {
  if (caller.role !== 'approver' && caller.role !== 'owner')
    throw new Refusal(403, 'forbidden', 'Only an approver or the owner can decide an approval.');
  await assertKeyStands(locked, caller);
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
  if ((await locked.policy()).approvals.forbidSelfApproval && caller.subject === asked.submittedBy) {
    throw new Refusal(403, 'self_approval', 'Whoever submitted an intent may not approve it.');
  }
  assertNotStopped(locked, intentOf(asked));
}

/** How many must approve under today's policy, which may have changed since they were asked. */
export const readQuorum = (services: Services, asked: Asked): Promise<number> =>
  changeAgent(services, asked.agentId, SYSTEM, (unit) => quorumFor(unit, asked));

/** One rejection decides; approvals decide once they reach the quorum. */
export async function vote(
  services: Services,
  ref: ApprovalRecord,
  caller: Caller,
  ballot: Ballot,
): Promise<ApprovalRecord> {
  const decided = await changeApproval(services, ref, caller, async (unit, asked, approval) => {
    const { locked } = unit;
    if (approval.status === 'expired') return approval;
    await assertMayVote(locked, asked, approval, caller, ballot);
    if (ballot.decision === 'approve') await assertNotJustMade(unit, asked, caller);

    const comment = ballot.decision === 'reject' ? ballot.comment : undefined;
    const signature = ballot.decision === 'approve' ? ballot.signature : undefined;
    // A repeat replaces the voter's earlier vote, and is of use only when the quorum has since been lowered.
    const others = approval.votes.filter(
      ({ subject }) => ballot.decision === 'reject' || subject !== caller.subject,
    );
    const required = await quorumFor(unit, asked);
    if (others.length < approval.votes.length && approval.votes.length < required) {
      throw new Refusal(409, 'already_voted', 'You have already approved this. It needs another person.');
    }
    if (ballot.decision === 'approve')
      assertSignatureCounts(unit, asked, { ...approval, votes: others }, signature);
    const cast: Vote = {
      subject: caller.subject,
      keyId: caller.keyId,
      decision: ballot.decision,
      comment,
      signature,
      at: locked.now.toISOString(),
    };
    const votes = [...others, cast];
    const details = {
      approvalId: approval.id,
      decision: ballot.decision,
      comment,
      signedBy: signature && pinOf(signature),
    };
    if ('head' in asked) recordBatch(locked, asked, 'approval.voted', { details });
    else recordIntent(locked, asked, 'approval.voted', details);

    if (ballot.decision === 'reject') {
      await decide(unit, asked, 'rejected');
      return saveApproval(locked, approval.id, { votes, status: 'rejected' });
    }
    if (votes.length >= required) await decide(unit, asked, 'approved');
    return saveApproval(locked, approval.id, {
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
  if (isOnHold(services.config, await readDeployment(services.db.sql))) return;
  const overdue = await services.db.sql
    .select()
    .from(approvals)
    .where(and(eq(approvals.status, 'pending'), lte(approvals.expiresAt, NOW)))
    .orderBy(approvals.expiresAt)
    .limit(MAX_EXPIRED_PER_SWEEP);
  await eachAlone(overdue, (approval) => changeApproval(services, approval, SYSTEM, async () => {}));
}
