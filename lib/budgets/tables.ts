import { sql } from 'drizzle-orm';
import { check, date, index, pgTable, primaryKey, text } from 'drizzle-orm/pg-core';
import { stroops } from '../db/schema/columns.ts';

export const WINDOWS = ['day', 'month'] as const;
export type Window = (typeof WINDOWS)[number];

/** Running totals of the reservations against one scope, asset and window. No check sums history. */
export const budgetAccounts = pgTable(
  'budget_accounts',
  {
    /** `scope/asset/window`. Accounts are locked in its order. */
    id: text().primaryKey(),
    /** An agent's id. */
    scope: text().notNull(),
    /** The first UTC day of the window that `posted` counts. It only ever advances. */
    period: date().notNull(),
    posted: stroops().notNull(),
    /** What is pending. It carries over from one period to the next. */
    reserved: stroops().notNull(),
  },
  (table) => [index().on(table.scope), check('budget_accounts_reserved', sql`${table.reserved} >= 0`)],
);

export type BudgetAccount = typeof budgetAccounts.$inferSelect;

/** One amount against one account. It ends once: a trigger refuses any later change. */
export const reservations = pgTable(
  'reservations',
  {
    /** The intent whose amount it is, or the attempt whose fee. */
    holder: text().notNull(),
    accountId: text().notNull(),
    amount: stroops().notNull(),
    status: text().$type<'pending' | 'posted' | 'voided'>().notNull(),
    /** Once it is posted: what was really spent, and the period in which its ledger closed. */
    spent: stroops(),
    period: date(),
  },
  (table) => [primaryKey({ columns: [table.holder, table.accountId] })],
);

export type Reservation = typeof reservations.$inferSelect;
