import { Operation } from '@stellar/stellar-sdk/base';
import { eq } from 'drizzle-orm';
import { cancelBatch } from '../../lib/batches/batches.ts';
import { retryBatch } from '../../lib/batches/retry.ts';
import { findBatch } from '../../lib/db/batches.ts';
import type { Sql } from '../../lib/db/database.ts';
import { findIntent } from '../../lib/db/intents.ts';
import { intents } from '../../lib/db/schema/intents.ts';
import { admitBatch } from '../../lib/pipeline/batches/admit.ts';
import type { Services } from '../../lib/pipeline/services.ts';
import { STRANGER } from './genesis.ts';
import { addressOf, signOutside } from './keys.ts';
import { kindOf, USD } from './kinds.ts';
import { assetsOf } from './scenario.ts';
import type { Stage } from './stage.ts';
import type { Order, Story } from './story.ts';

// Orders that are the rows of one batch. They share an agent, a caller and a guard.

const rowsOf = (db: Sql, batchId: string) =>
  db
    .select({ id: intents.id, status: intents.status, intent: intents.intent })
    .from(intents)
    .where(eq(intents.batchId, batchId))
    .orderBy(intents.batchIndex);

const batchOf = async (db: Sql, rowId: string) => findBatch(db, (await findIntent(db, rowId))?.batchId ?? '');

/** Gives the id of each row's intent. */
export async function sendBatch(services: Services, rows: Order[]) {
  const { agentId, caller, guard } = rows[0] as Order;
  const payments = rows.map((row) => ({
    ...kindOf(row.kind).request(row),
    reason: row.name,
    ...(guard === 'reference' && { reference: row.name }),
  }));
  const idempotencyKey = guard === 'reference' ? undefined : `batch-${rows[0]?.name}`;
  const batch = await admitBatch(services, { agentId, caller, input: { payments }, idempotencyKey });
  return (await rowsOf(services.db.sql, batch.id)).map(({ id }) => id);
}

/** Gives the rows that are now cancelled. */
export async function callOffBatch(services: Services, rowId: string, { caller }: Order) {
  const batch = await batchOf(services.db.sql, rowId);
  if (!batch) return [];
  await cancelBatch(services, batch, caller);
  return (await rowsOf(services.db.sql, batch.id)).filter(({ status }) => status === 'cancelled');
}

/** Its failed and denied rows become a new batch, if there are any. */
export async function retryRows({ world, purser }: Stage, { acknowledged, caller }: Order) {
  const outcome = await purser.api(async (services) => {
    const batch = await batchOf(services.db.sql, [...acknowledged].at(-1) ?? '');
    return batch && retryBatch(services, batch, caller);
  });
  if ('value' in outcome && outcome.value) world.note('Events', 'client retries a batch’s rows', 'client');
}

const WATCH_MS = 20;

/** A payee closes its trustline or its account, as a rule just after an envelope for it has passed gate 5. */
export async function payeeLeaves({ world, network, scenario, purser }: Stage, { outsider }: Story) {
  const until = world.scheduler.now + world.random.pick([0, 12_000, 12_000, 12_000]);
  while (world.scheduler.now < until && !purser.departures.some(({ members = [] }) => members.length > 1))
    await world.scheduler.sleep(WATCH_MS);
  const operation =
    assetsOf(scenario).length > 1
      ? Operation.changeTrust({ asset: USD, limit: '0' })
      : Operation.accountMerge({ destination: STRANGER });
  const address = addressOf('payee-2');
  const { xdr, hash } = await signOutside(['payee-2'], await network.sequenceOf(address), [operation]);
  outsider.hashes.add(hash);
  if (!(await network.submit(xdr)).ok) return;
  outsider.gonePayees.add(address);
  world.note('Faults', 'a payee leaves', 'payee-2', hash);
  network.close();
}
