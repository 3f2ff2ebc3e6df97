import { and, eq, sql } from 'drizzle-orm';
import { INTENT_STATUSES, type IntentStatus } from '../core/status.ts';
import type { BatchSummary } from '../wire/batches.ts';
import type { Sql } from './database.ts';
import { type Batch, batches } from './schema/batches.ts';
import { intents } from './schema/intents.ts';

export async function findBatch(db: Sql, id: string | null): Promise<Batch | undefined> {
  return id === null ? undefined : (await db.select().from(batches).where(eq(batches.id, id)))[0];
}

export async function findBatchByKey(db: Sql, agentId: string, key: string): Promise<Batch | undefined> {
  const ofKey = and(eq(batches.agentId, agentId), eq(batches.idempotencyKey, key));
  return (await db.select().from(batches).where(ofKey))[0];
}

export type Counts = Record<IntentStatus, number>;

export async function countRows(db: Sql, batchId: string): Promise<Counts> {
  const found = await db
    .select({ status: intents.status, count: sql`count(*)`.mapWith(Number) })
    .from(intents)
    .where(eq(intents.batchId, batchId))
    .groupBy(intents.status);
  const counts = Object.fromEntries(INTENT_STATUSES.map((status) => [status, 0])) as Counts;
  for (const { status, count } of found) counts[status] = count;
  return counts;
}

export const summaryOf = (batch: Batch): BatchSummary => ({
  count: batch.head.count,
  totals: totalsOfBatch(batch),
  reason: batch.reason ?? undefined,
  reference: batch.reference ?? undefined,
});

/** Decimal amounts, by asset. */
export const totalsOfBatch = ({ head }: Pick<Batch, 'head'>): Record<string, string> =>
  Object.fromEntries(head.totals.map(({ asset, amount }) => [asset, amount]));
