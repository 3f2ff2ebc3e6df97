import { formatAmount, STROOPS_PER_UNIT } from '../../lib/core/amount.ts';
import { Refusal } from '../../lib/core/refusal.ts';
import { findIntent } from '../../lib/db/intents.ts';
import { cancelIntent } from '../../lib/pipeline/cancel.ts';
import { TransactionPipeline } from '../../lib/pipeline/pipeline.ts';
import { callOffBatch, retryRows, sendBatch } from './batch.ts';
import { PAYEES, STRANGER } from './genesis.ts';
import { kindOf } from './kinds.ts';
import { taskHasEnded } from './scopes.ts';
import type { Stage } from './stage.ts';
import type { Order } from './story.ts';

/** Less than Purser waits for the signer to confirm a cancel or a sweep. */
export const WITNESS_MS = 2_400;

export function makeOrders({ world: { random, large }, scenario }: Stage): Order[] {
  const orders = Array.from({ length: scenario.orders }, (_, index): Order => {
    const kind = random.pick(scenario.kinds);
    const agentId = random.pick(scenario.agentIds);
    return {
      name: `order-${index + 1}`,
      kind,
      agentId,
      caller: { role: 'agent', subject: `agent:${agentId}`, keyId: null },
      destination: random.chance(0.03)
        ? STRANGER
        : (PAYEES[Number(random.chance(scenario.batch ? 0.4 : 0.2))] as string),
      asset: kindOf(kind).asset,
      stroops:
        BigInt(random.between(scenario.limits.length > 0 ? 8 : 1, scenario.batch ? 14 : 30)) *
          STROOPS_PER_UNIT +
        BigInt(index + 1),
      memo: random.chance(0.2) ? { type: 'text', value: 'invoice' } : undefined,
      guard: random.chance(scenario.batch ? 0.5 : 0.7) ? 'idempotency key' : 'reference',
      startsAfterMs: scenario.crowded
        ? 0
        : random.pick([0, random.between(0, 100), random.between(0, large ? 30_000 : 6_000)]),
      acknowledged: new Set(),
      cancelled: new Map(),
    };
  });
  const batch = scenario.batch ? orders.filter((_, index) => index < 2 || random.chance(0.8)) : [];
  const { agentId, caller, guard, startsAfterMs } = orders[0] as Order;
  for (const row of batch) Object.assign(row, { batch, agentId, caller, guard, startsAfterMs });
  return orders;
}

/** Asks until it has an answer. */
export async function ask(stage: Stage, order: Order): Promise<void> {
  const { world, purser } = stage;
  const { name, kind, agentId, caller, destination, stroops, guard } = order;
  const input = { type: kindOf(kind).type, ...kindOf(kind).request(order), reason: name };
  const guarded =
    guard === 'reference' ? { input: { ...input, reference: name } } : { input, idempotencyKey: name };
  world.trace(
    'client',
    `asks for ${name} by ${guard}: ${agentId} pays ${formatAmount(stroops)} to ${destination.slice(0, 6)} (${kind})`,
  );
  const asked = order.batch ?? [order];
  const outcome = await purser.api(async (services) =>
    order.batch
      ? sendBatch(services, order.batch)
      : [(await new TransactionPipeline(services).execute({ kind: 'new', agentId, caller, ...guarded })).id],
  );
  if ('value' in outcome) return outcome.value.forEach((id, index) => asked[index]?.acknowledged.add(id));
  if ('refusal' in outcome && outcome.refusal.status !== 503) {
    if (outcome.refusal.code === 'duplicate_reference') return;
    const isDenied = order.batch && outcome.refusal.code === 'policy_denied';
    if (!isDenied && !(outcome.refusal.status === 401 && (await taskHasEnded(stage, caller))))
      throw outcome.refusal;
    for (const row of asked) row.refused = true;
    return world.note('Events', isDenied ? 'a batch is denied' : 'a task has ended', 'client');
  }
  world.note('Events', 'client retries', 'client', name);
  await world.scheduler.sleep(world.random.between(100, 4_000));
  return ask(stage, order);
}

export async function cancel({ world, purser }: Stage, { agentId, caller, acknowledged, cancelled }: Order) {
  const id = [...acknowledged].at(-1);
  if (id === undefined) return;
  const { result: outcome, undisturbed } = await world.timed(WITNESS_MS, () =>
    purser.api(async (services) => {
      // As the route does: a restore may have lost it.
      if (!(await findIntent(services.db.sql, id))) throw new Refusal(404, 'not_found', 'No such intent.');
      return cancelIntent(services, { id, agentId }, caller);
    }),
  );
  if ('value' in outcome) cancelled.set(id, undisturbed);
  world.note('Events', 'refusal' in outcome ? 'client cancels too late' : 'client cancels', 'client', id);
}

export async function cancelAll({ world, purser }: Stage, order: Order, id = [...order.acknowledged].at(-1)) {
  if (id === undefined) return;
  const { result: outcome, undisturbed } = await world.timed(WITNESS_MS, () =>
    purser.api((services) => callOffBatch(services, id, order)),
  );
  if (!('value' in outcome)) return;
  world.note('Events', 'client cancels a batch', 'client', id);
  for (const row of outcome.value) {
    const { cancelled } = order.batch?.find(({ name }) => name === row.intent.reason) ?? order;
    if (!cancelled.has(row.id)) cancelled.set(row.id, undisturbed);
  }
}

/** It may also ask twice at once, or change its mind. */
export async function beClient(stage: Stage, order: Order) {
  const { world } = stage;
  const { random, scheduler } = world;
  async function askAgain() {
    await scheduler.sleep(random.pick([0, 20, 8_000]));
    world.note('Events', 'client repeats itself', 'client', order.name);
    await ask(stage, order);
  }

  await scheduler.sleep(order.startsAfterMs);
  if ((order.batch?.[0] ?? order) === order)
    await Promise.all([ask(stage, order), random.chance(0.2) && askAgain()]);
  if (order.batch?.[0] === order && order.guard === 'reference' && random.chance(0.6)) {
    await scheduler.sleep(random.between(5_000, 25_000));
    await retryRows(stage, order);
  }
  if (!random.chance(0.1)) return;
  await scheduler.sleep(random.pick([0, random.between(0, 150), random.between(0, 15_000)]));
  await (order.batch && random.chance(0.4) ? cancelAll : cancel)(stage, order);
}
