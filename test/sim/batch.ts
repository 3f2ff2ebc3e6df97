import { Operation } from '@stellar/stellar-sdk/base';
import { eq } from 'drizzle-orm';
import { cancelBatch } from '../../lib/batches/batches.ts';
import { findBatch } from '../../lib/db/batches.ts';
import type { Sql } from '../../lib/db/database.ts';
import { intents } from '../../lib/db/schema/intents.ts';
import { admitBatch } from '../../lib/pipeline/batches/admit.ts';
import type { Services } from '../../lib/pipeline/services.ts';
import { STRANGER } from './genesis.ts';
import { addressOf, signOutside } from './keys.ts';
import { kindOf, USD } from './kinds.ts';
import { assetsOf } from './policies.ts';
import type { Stage } from './stage.ts';
import type { Order, Story } from './story.ts';

// Orders that are the rows of one batch. They share an agent, a caller and a guard.

const rowsOf = (db: Sql, batchId: string) =>
  db
    .select({ id: intents.id, status: intents.status })
    .from(intents)
    .where(eq(intents.batchId, batchId))
    .orderBy(intents.batchIndex);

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

/** Gives, for each row, the id of its intent if that is now cancelled. */
export async function callOffBatch(services: Services, batchId: string, { caller }: Order) {
  const batch = await findBatch(services.db.sql, batchId);
  if (!batch) return [];
  await cancelBatch(services, batch, caller);
  return (await rowsOf(services.db.sql, batchId)).map(({ id, status }) => status === 'cancelled' && id);
}

/** A payee closes its trustline or its account, as a rule between a pack's simulation and its ledger. */
export async function payeeLeaves({ world, network, scenario }: Stage, { outsider }: Story) {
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
}
