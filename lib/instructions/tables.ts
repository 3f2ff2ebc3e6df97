import { sql } from 'drizzle-orm';
import { index, jsonb, pgTable, text } from 'drizzle-orm/pg-core';
import type { Failure, UntrustedValue } from '../core/status.ts';
import { instant } from '../db/schema/columns.ts';
import { indexesByAgent, OF_AGENT } from '../db/schema/submissions.ts';
import type { Actor } from '../db/chain.ts';

export interface Proposal {
  input: unknown;
  untrustedValues: UntrustedValue[] | null;
}

/** The message to the planner, whole. These are the parts of it that are read again. */
export interface StoredPlanRequest {
  instruction: string;
  context: { source: string; text: string }[];
}

export const instructions = pgTable(
  'instructions',
  {
    ...OF_AGENT,
    caller: jsonb().$type<Actor & { keyId: string | null }>().notNull(),
    request: jsonb().$type<StoredPlanRequest>().notNull(),
    idempotencyKey: text(),
    requestHash: text().notNull(),
    /** `proposing`: a reply has won, and its proposals are on their way to gate 1. */
    status: text().$type<'planning' | 'proposing' | 'done' | 'failed'>().notNull(),
    proposals: jsonb().$type<Proposal[]>().notNull().default([]),
    message: text(),
    error: jsonb().$type<Failure>(),
    /** When the sweeper takes it up. Null once it is done or failed. */
    dueAt: instant(),
    createdAt: instant().notNull(),
  },
  (table) => [
    ...indexesByAgent(table),
    index('instructions_unfinished')
      .on(table.agentId, table.dueAt)
      .where(sql`due_at is not null`),
  ],
);
export type Instruction = typeof instructions.$inferSelect;
