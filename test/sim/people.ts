import { eq, inArray } from 'drizzle-orm';
import { formatAmount, STROOPS_PER_UNIT } from '../../lib/core/amount.ts';
import { INTENT_STATUSES, isFinal } from '../../lib/core/status.ts';
import type { AgentIntent } from '../../lib/kinds/schema.ts';
import { type Ballot, vote } from '../../lib/pipeline/approvals/approvals.ts';
import type { Caller } from '../../lib/pipeline/caller.ts';
import { cancelIntent, retryIntent } from '../../lib/pipeline/cancel.ts';
import { TransactionPipeline } from '../../lib/pipeline/pipeline.ts';
import type { Services } from '../../lib/pipeline/services.ts';
import { messageToSign } from '../../lib/pipeline/approvals/signed-approvals.ts';
import { type ApprovalRecord, approvals } from '../../lib/db/schema/approvals.ts';
import { intents } from '../../lib/db/schema/intents.ts';
import { APPROVERS } from './deployment.ts';
import { OPERATOR, type Stage } from './stage.ts';

/** One payment that a client wants made, however many requests that takes. */
export interface Order {
  name: string;
  agentId: string;
  destination: string;
  /** No two orders have the same, so the ledger alone shows which one a payment is for. */
  stroops: bigint;
  guard: 'idempotency key' | 'reference';
  /** The intents that Purser's replies named. */
  acknowledged: Set<string>;
}

export interface Approval {
  subject: string;
  intentHash: string;
}

export function makeOrders({ world: { random }, agentIds, payees, stranger }: Stage): Order[] {
  return Array.from({ length: random.between(2, 5) }, (_, index) => ({
    name: `order-${index + 1}`,
    agentId: random.pick(agentIds),
    destination: random.chance(0.07) ? stranger : random.pick(payees),
    stroops: BigInt(random.between(1, 30)) * STROOPS_PER_UNIT + BigInt(index + 1),
    guard: random.chance(0.8) ? 'idempotency key' : 'reference',
    acknowledged: new Set(),
  }));
}

/** Asks until it has an answer. It may also ask twice at once, or change its mind. */
export async function beClient({ world, purser }: Stage, order: Order) {
  const { random, scheduler } = world;
  const { name, agentId, destination, stroops, guard } = order;
  const caller: Caller = { role: 'agent', subject: `agent:${agentId}`, keyId: null };
  const payment = { type: 'payment', asset: 'XLM', destination, amount: formatAmount(stroops) };
  const guarded =
    guard === 'reference'
      ? { input: { ...payment, reference: name } }
      : { input: payment, idempotencyKey: name };

  async function ask(): Promise<void> {
    world.trace(
      'client',
      `asks for ${name}: ${agentId} pays ${payment.amount} to ${destination.slice(0, 6)}`,
    );
    const outcome = await purser.api((services) =>
      new TransactionPipeline(services).execute({ kind: 'new', agentId, caller, ...guarded }),
    );
    if ('value' in outcome) return void order.acknowledged.add(outcome.value.id);
    if ('refusal' in outcome) {
      if (outcome.refusal.code !== 'duplicate_reference') throw outcome.refusal;
      return;
    }
    world.note('Events', 'client retries', 'client', name);
    await scheduler.sleep(random.between(100, 4_000));
    return ask();
  }
  async function askAgain() {
    await scheduler.sleep(random.pick([0, 20, 8_000]));
    world.note('Events', 'client repeats itself', 'client', name);
    await ask();
  }

  await scheduler.sleep(random.pick([0, random.between(0, 10_000), random.between(0, 30_000)]));
  await Promise.all([ask(), random.chance(0.25) && askAgain()]);
  const [id] = order.acknowledged;
  if (id === undefined || !random.chance(0.15)) return;
  await scheduler.sleep(random.pick([0, 100, random.between(0, 15_000)]));
  const outcome = await purser.api((services) => cancelIntent(services, { id, agentId }, caller));
  world.note('Events', 'refusal' in outcome ? 'client cancels too late' : 'client cancels', 'client', id);
}

const UNFINISHED = INTENT_STATUSES.filter((status) => !isFinal(status));

const readUnfinished = ({ db }: Services) =>
  db.sql
    .select({
      id: intents.id,
      agentId: intents.agentId,
      status: intents.status,
      intent: intents.intent,
      approval: approvals,
    })
    .from(intents)
    .leftJoin(approvals, eq(approvals.id, intents.approvalId))
    .where(inArray(intents.status, UNFINISHED))
    .orderBy(intents.serial);

function decide(
  { world, purser, keys }: Stage,
  approval: ApprovalRecord,
  intent: AgentIntent,
  given: Approval[],
) {
  const { intentHash, agentId, intentId } = approval;
  const agent = { id: agentId, address: keys.addressOf(agentId) };
  const message = messageToSign(purser.config, agent, { id: intentId, intent }, approval);
  const voteAs = async (subject: string) => {
    await world.scheduler.sleep(world.random.between(0, 3_000));
    const signature = purser.config.approvers ? keys.signMessage(subject, message) : undefined;
    const ballot: Ballot = world.random.chance(0.9)
      ? { decision: 'approve', intentHash, signature }
      : { decision: 'reject' };
    if (ballot.decision === 'approve') given.push({ subject, intentHash });
    world.note('Events', `approver ${ballot.decision}s`, subject, intentId);
    await purser.api((services) =>
      vote(services, approval, { role: 'approver', subject, keyId: null }, ballot),
    );
  };
  return Promise.all(APPROVERS.filter(() => world.random.chance(0.55)).map(voteAs));
}

/** Approvers vote, or don't, and the operator retries dead letters. True if no intent was unfinished. */
export async function attendToIntents(stage: Stage, given: Approval[]) {
  const { world, purser } = stage;
  const unfinished = await purser.api(readUnfinished);
  if (!('value' in unfinished)) return false;
  for (const { id, agentId, status, intent, approval } of unfinished.value) {
    if (approval?.status === 'pending') world.spawn(() => decide(stage, approval, intent, given));
    if (status !== 'dead_letter') continue;
    world.note('Events', 'operator retries a dead letter', 'operator', id);
    world.spawn(() => purser.api((services) => retryIntent(services, { id, agentId }, OPERATOR)));
  }
  return unfinished.value.length === 0;
}
