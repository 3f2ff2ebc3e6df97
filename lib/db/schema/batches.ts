import { sql } from 'drizzle-orm';
import { boolean, index, jsonb, pgTable, text } from 'drizzle-orm/pg-core';
import type { BatchHead } from '../../kinds/batch.ts';
import type { Decision } from '../../policy/decision.ts';
import type { BatchStatus } from '../../wire/batches.ts';
import { instant } from './columns.ts';
import { indexesByAgent, OF_AGENT, ORIGIN } from './submissions.ts';

export const BATCH_OPEN = sql`status in ('awaiting_approval', 'running')`;

/** Its rows are the intents with its id. It changes only under its agent's lock. */
export const batches = pgTable(
  'batches',
  {
    ...OF_AGENT,
    head: jsonb().$type<BatchHead>().notNull(),
    hash: text().notNull(),
    status: text().$type<BatchStatus>().notNull(),
    /** On all its rows together. */
    decision: jsonb().$type<Decision>().notNull(),
    approvalId: text(),
    reason: text(),
    reference: text(),
    /** The batch whose failed rows these are. */
    retryOf: text(),
    /** Its failed rows count once toward the automatic pause. */
    failureCounted: boolean().notNull().default(false),
    /** When its owner was last told that it is short of funds. */
    shortSince: instant(),
    /** Set while its last pack could not go. It gets no lane until then, and one at a time until a pack does go. */
    restUntil: instant(),
    ...ORIGIN,
    createdAt: instant().notNull(),
    updatedAt: instant().notNull(),
  },
  (table) => [
    ...indexesByAgent(table),
    index('batches_retries')
      .on(table.retryOf)
      .where(sql`retry_of is not null`),
    index('batches_open').on(table.agentId).where(BATCH_OPEN),
  ],
);
export type Batch = Omit<typeof batches.$inferSelect, 'serial'>;
