import { eq, inArray } from 'drizzle-orm';
import { INTENT_STATUSES, isFinal } from '../../lib/core/status.ts';
import { prepared } from '../../lib/db/database.ts';
import { type ApprovalRecord, approvals } from '../../lib/db/schema/approvals.ts';
import { batches } from '../../lib/db/schema/batches.ts';
import { intents } from '../../lib/db/schema/intents.ts';
import { type Ballot, vote } from '../../lib/pipeline/approvals/approvals.ts';
import type { Content } from '../../lib/pipeline/approvals/asked.ts';
import { messageToSign } from '../../lib/pipeline/approvals/signed-approvals.ts';
import { cancelAll } from './clients.ts';
import { APPROVERS } from './deployment.ts';
import { addressOf, signMessage } from './keys.ts';
import { decideOn } from './operator.ts';
import { beSeller } from './seller.ts';
import type { Stage } from './stage.ts';
import type { Story } from './story.ts';

const UNFINISHED = INTENT_STATUSES.filter((status) => !isFinal(status));

const selectUnfinished = prepared('sim_unfinished', (db) =>
  db
    .select({
      id: intents.id,
      agentId: intents.agentId,
      status: intents.status,
      txHash: intents.txHash,
      intent: intents.intent,
      error: intents.error,
      paymentHeader: intents.paymentHeader,
      approval: approvals,
      head: batches.head,
    })
    .from(intents)
    .leftJoin(approvals, eq(approvals.id, intents.approvalId))
    .leftJoin(batches, eq(batches.id, intents.batchId))
    .where(inArray(intents.status, UNFINISHED))
    .orderBy(intents.serial),
);

export const readUnfinished = ({ database }: Stage) =>
  database.aside(({ sql }) => selectUnfinished(sql).execute());
export type Unfinished = Awaited<ReturnType<typeof readUnfinished>>;

function decide(
  { world, purser }: Stage,
  approval: ApprovalRecord,
  asked: Content,
  { approvalsGiven, restores }: Story,
) {
  const restoresBefore = restores.length;
  const { intentHash, agentId } = approval;
  const agent = { id: agentId, address: addressOf(agentId) };
  const message = messageToSign(purser.config, agent, asked, approval);
  const voteAs = async (subject: string) => {
    await world.scheduler.sleep(world.random.pick([0, world.random.between(0, 3_000)]));
    // The route would look the approval up again, and the backup may not have it.
    if (restores.length > restoresBefore) return;
    const signature = purser.config.approvers ? await signMessage(subject, message) : undefined;
    const ballot: Ballot = world.random.chance(0.93)
      ? { decision: 'approve', intentHash, signature }
      : { decision: 'reject' };
    if (ballot.decision === 'approve') approvalsGiven.push({ subject, intentHash });
    world.note('Events', `approver ${ballot.decision}s`, subject, approval.id);
    await purser.api((services) =>
      vote(services, approval, { role: 'approver', subject, keyId: null }, ballot),
    );
  };
  const undecided = APPROVERS.filter((name) => !approval.votes.some(({ subject }) => subject === name));
  return Promise.all(undecided.filter(() => world.random.chance(0.5)).map(voteAs));
}

/** Approvers vote, or don't, sellers are given their headers, and the operator decides on dead letters. */
export function attendTo(stage: Stage, unfinished: Unfinished, story: Story) {
  const { headers } = story;
  const { world } = stage;
  for (const { id, agentId, status, intent, error, paymentHeader, approval, head } of unfinished) {
    const isFirst = unfinished.find((each) => each.approval?.id === approval?.id)?.id === id;
    if (approval?.status === 'pending' && isFirst)
      world.spawn(() => decide(stage, approval, head ? { head } : { id, intent }, story));
    const order = story.orders.find(({ name }) => name === intent.reason);
    if (
      order &&
      error?.code === 'awaiting_funds' &&
      story.outsider.drainedAgents.has(agentId) &&
      world.random.chance(0.3)
    )
      world.spawn(() => cancelAll(stage, order, id));
    if (paymentHeader !== null && !headers.has(paymentHeader)) {
      headers.set(paymentHeader, id);
      world.spawn(() => beSeller(stage, paymentHeader, story));
    }
    if (status === 'dead_letter')
      world.spawn(() => decideOn(stage, story, { id, agentId, code: error?.code, reason: intent.reason }));
  }
}
