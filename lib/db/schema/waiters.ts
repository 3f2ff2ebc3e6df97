import { integer, pgTable, text } from 'drizzle-orm/pg-core';
import { instant } from './columns.ts';

/** On Lambda, a lease for each request that is holding its reply. */
export const waiters = pgTable('waiters', {
  slot: integer().primaryKey(),
  holder: text().notNull(),
  until: instant().notNull(),
});
