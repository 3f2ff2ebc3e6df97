import { boolean, integer, jsonb, pgTable, text } from 'drizzle-orm/pg-core';
import type { Failure } from '../../core/status.ts';
import type { Actor } from '../../db/chain.ts';
import { agents } from '../../db/schema/agents.ts';
import { instant, stroops } from '../../db/schema/columns.ts';
import type { TopUpRule } from '../../wire/top-ups.ts';

/** A row outlives its rule, so that a rule that is set again knows of a payment that is still on its way. */
export const topUps = pgTable('top_ups', {
  agentId: text()
    .primaryKey()
    .references(() => agents.id),
  /** Rises with each new rule and each payment, so that of two sweepers only one pays. */
  version: integer().notNull().default(0),
  rule: jsonb().$type<TopUpRule>(),
  setBy: jsonb().$type<Actor>().notNull(),
  keyId: text(),
  /** The latest payment, by its agent and its idempotency key. They commit with it. */
  lastPayer: text(),
  lastKey: text(),
  /** As last read, and as of which ledger. */
  balance: stroops(),
  ledger: integer().notNull().default(0),
  /** The event has been sent, and the balance has not been seen to recover. */
  low: boolean().notNull().default(false),
  error: jsonb().$type<Failure>(),
  setAt: instant().notNull(),
  dueAt: instant().notNull(),
});
export type TopUp = typeof topUps.$inferSelect;
