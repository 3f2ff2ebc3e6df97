import { addSeconds } from '../../db/database.ts';
import { approvals } from '../../db/schema/approvals.ts';
import type { UnitOfWork } from '../unit-of-work.ts';
import { type Asked, namesOf } from './asked.ts';
import { quorumFor, satisfiesSigner } from './signed-approvals.ts';
import { withStandingVotes } from './standing-votes.ts';

/** Returns its id. */
export async function openApproval(unit: UnitOfWork, asked: Asked): Promise<string> {
  const { locked, services } = unit;
  const id = services.runtime.newId('apr');
  await locked.tx.insert(approvals).values({
    id,
    agentId: asked.agentId,
    ownerId: locked.agent.ownerId,
    ...namesOf(asked),
    status: 'pending',
    required: await quorumFor(unit, asked),
    votes: [],
    expiresAt: addSeconds(locked.now, (await locked.policy()).approvals.expiresAfterSeconds),
    createdAt: locked.now,
  });
  return id;
}

/** Votes are counted against today's policy: a quorum raised since, or a key revoked since, asks again. */
export async function isApproved(unit: UnitOfWork, asked: Asked): Promise<boolean> {
  const { locked } = unit;
  const approval = await withStandingVotes(locked.tx, asked.approvalId);
  if (approval?.status !== 'approved' || approval.intentHash !== namesOf(asked).intentHash) return false;
  const subjects = new Set(
    approval.votes.filter((vote) => vote.decision === 'approve').map((vote) => vote.subject),
  );
  if ((await locked.policy()).approvals.forbidSelfApproval) subjects.delete(asked.submittedBy);
  return subjects.size >= (await quorumFor(unit, asked)) && satisfiesSigner(unit, asked, approval);
}
