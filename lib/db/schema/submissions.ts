import { sql } from 'drizzle-orm';
import { type ExtraConfigColumn, index, type IndexBuilder, text, uniqueIndex } from 'drizzle-orm/pg-core';
import { agents } from './agents.ts';
import { whole } from './columns.ts';

// What the tables of intents, batches, instructions and schedules share.

export const OF_AGENT = {
  id: text().primaryKey(),
  serial: whole().generatedAlwaysAsIdentity(),
  agentId: text()
    .notNull()
    .references(() => agents.id),
};

export const ORIGIN = {
  submittedBy: text().notNull(),
  keyId: text(),
  idempotencyKey: text(),
  requestHash: text(),
};

/** For an agent's list, and for one row to each of its idempotency keys. */
export const indexesByAgent = (
  table: Record<'agentId' | 'serial' | 'idempotencyKey', ExtraConfigColumn>,
): IndexBuilder[] => [
  index().on(table.agentId, table.serial),
  uniqueIndex()
    .on(table.agentId, table.idempotencyKey)
    .where(sql`idempotency_key is not null`),
];
