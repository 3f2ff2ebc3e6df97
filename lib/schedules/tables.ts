import { sql } from 'drizzle-orm';
import { index, jsonb, pgTable, text } from 'drizzle-orm/pg-core';
import type { Failure } from '../core/status.ts';
import type { IntentRequest } from '../kinds/schema.ts';
import { instant } from '../db/schema/columns.ts';
import { indexesByAgent, OF_AGENT } from '../db/schema/submissions.ts';
import type { Actor } from '../db/chain.ts';

export const schedules = pgTable(
  'schedules',
  {
    ...OF_AGENT,
    cron: text().notNull(),
    timeZone: text().notNull(),
    /** A payee's name stays a name, and is looked up at each run. */
    intent: jsonb().$type<IntentRequest>().notNull(),
    createdBy: jsonb().$type<Actor>().notNull(),
    keyId: text(),
    idempotencyKey: text(),
    /** Null once it is cancelled. */
    nextRunAt: instant(),
    lastRunAt: instant(),
    /** Of the last run that made an intent. */
    lastIntentId: text(),
    /** Why the last run made none. */
    lastError: jsonb().$type<Failure>(),
    createdAt: instant().notNull(),
  },
  (table) => [
    ...indexesByAgent(table),
    index('schedules_active')
      .on(table.nextRunAt)
      .where(sql`next_run_at is not null`),
  ],
);
export type Schedule = typeof schedules.$inferSelect;
