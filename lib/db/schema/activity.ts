import { jsonb, pgTable, primaryKey, text } from 'drizzle-orm/pg-core';
import type { ActivityRecord } from '../chain.ts';
import { whole } from './columns.ts';

/** A trigger refuses every update, delete and truncate. */
export const activity = pgTable(
  'activity',
  {
    /** An agent's id, or `deployment`. */
    chain: text().notNull(),
    sequence: whole().notNull(),
    record: jsonb().$type<ActivityRecord>().notNull(),
  },
  (table) => [primaryKey({ columns: [table.chain, table.sequence] })],
);
