import { integer, jsonb, pgTable, text } from 'drizzle-orm/pg-core';
import type { Failure } from '../../core/status.ts';
import { agents } from '../../db/schema/agents.ts';

export type Risk = Failure & { contractId: string };

/** The sweeper's notes on an agent's contracts. They only spare work: the ledger says what is so. */
export const upkeepNotes = pgTable('upkeep_notes', {
  agentId: text()
    .primaryKey()
    .references(() => agents.id),
  /** Entries age by ledgers, not by the clock. */
  dueAtLedger: integer().notNull(),
  risks: jsonb().$type<Risk[]>().notNull().default([]),
});
