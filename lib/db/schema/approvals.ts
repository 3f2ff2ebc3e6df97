import { sql } from 'drizzle-orm';
import { check, index, integer, jsonb, pgTable, text } from 'drizzle-orm/pg-core';
import type { ApprovalSignature } from '../../kinds/approval.ts';
import type { ApprovalStatus } from '../../wire/approvals.ts';
import { batches } from './batches.ts';
import { instant, whole } from './columns.ts';
import { intents } from './intents.ts';

export interface Vote {
  subject: string;
  keyId: string | null;
  decision: 'approve' | 'reject';
  comment?: string | undefined;
  signature?: ApprovalSignature | undefined;
  at: string;
}

export const approvals = pgTable(
  'approvals',
  {
    id: text().primaryKey(),
    serial: whole().generatedAlwaysAsIdentity(),
    agentId: text().notNull(),
    ownerId: text().notNull(),
    /** It is for one intent or for one batch, whose hash is then its `intentHash`. */
    intentId: text().references(() => intents.id),
    batchId: text().references(() => batches.id),
    intentHash: text().notNull(),
    status: text().$type<ApprovalStatus>().notNull(),
    required: integer().notNull(),
    votes: jsonb().$type<Vote[]>().notNull(),
    expiresAt: instant().notNull(),
    createdAt: instant().notNull(),
  },
  (table) => [
    index().on(table.ownerId, table.serial),
    check('approvals_for_one', sql`(intent_id is null) <> (batch_id is null)`),
    index('approvals_pending')
      .on(table.ownerId, table.expiresAt)
      .where(sql`status = 'pending'`),
  ],
);
export type ApprovalRecord = typeof approvals.$inferSelect;
