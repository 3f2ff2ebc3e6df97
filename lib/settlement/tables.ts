import { sql } from 'drizzle-orm';
import { boolean, check, pgTable, text } from 'drizzle-orm/pg-core';
import { instant } from '../db/schema/columns.ts';

/** At most one row. It only saves work: proof is safe to race. */
export const followerLease = pgTable(
  'follower_lease',
  {
    single: boolean().primaryKey().default(true),
    holder: text().notNull(),
    until: instant().notNull(),
  },
  (table) => [check('follower_lease_single_row', sql`${table.single}`)],
);
