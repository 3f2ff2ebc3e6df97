import { sql } from 'drizzle-orm';
import { check, date, index, integer, jsonb, pgTable, primaryKey, text, unique } from 'drizzle-orm/pg-core';
import { agents } from '../db/schema/agents.ts';
import { instant, stroops, whole } from '../db/schema/columns.ts';
import { apiKeys } from '../db/schema/keys.ts';
import type { ScopeLimits } from '../policy/schema.ts';
import type { TaskPayee } from '../policy/scopes.ts';
import type { Window } from '../policy/windows.ts';
import type { PendingTerms, TaskView } from '../wire/budgets.ts';

const ZERO = sql`0`;

/** Running totals of the reservations against one scope and asset, in every window: see `Totals`. */
export const budgetAccounts = pgTable(
  'budget_accounts',
  {
    /** `scope/asset`. */
    id: text().primaryKey(),
    /** The id of an agent, a shared budget or a task; or `agent@account`, with `#pin` for one payee of several. */
    scope: text().notNull(),
    period: date().notNull(),
    posted: stroops().notNull(),
    reserved: stroops().notNull(),
    postedHour: stroops().notNull().default(ZERO),
    postedWeek: stroops().notNull().default(ZERO),
    postedMonth: stroops().notNull().default(ZERO),
    postedTotal: stroops().notNull().default(ZERO),
    /** For each window that has had its `budget.low`: its last millisecond or, for the total, the limit. */
    warned: jsonb().$type<Partial<Record<Window, string>>>().notNull().default({}),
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
    /** Once it is posted: what was really spent, and the UTC day and the time at which its ledger closed. */
    spent: stroops(),
    period: date(),
    postedAt: instant(),
  },
  (table) => [
    primaryKey({ columns: [table.holder, table.accountId] }),
    index('reservations_posted')
      .on(table.accountId, table.postedAt)
      .where(sql`posted_at is not null`),
  ],
);

export type Reservation = typeof reservations.$inferSelect;

/** An owner's row is the one lock for its shared budgets and their accounts, so no two of those can deadlock. */
export const budgetOwners = pgTable('budget_owners', {
  ownerId: text().primaryKey(),
  /** Of the terms in force, so that a process can trust what it remembers of them. */
  termsHash: text().notNull(),
});

export const sharedBudgets = pgTable(
  'shared_budgets',
  {
    id: text().primaryKey(),
    serial: whole().generatedAlwaysAsIdentity(),
    ownerId: text().notNull(),
    name: text().notNull(),
    /** A name. */
    parent: text(),
    limits: jsonb().$type<ScopeLimits>().notNull(),
    /** A change that loosens it, while it waits. */
    pending: jsonb().$type<Omit<PendingTerms, 'effectiveAt'>>(),
    effectiveAt: instant(),
    /** The row stays, so that a budget that is made again goes on from what it had spent. */
    deletedAt: instant(),
    createdAt: instant().notNull(),
  },
  (table) => [
    unique().on(table.ownerId, table.name),
    index('shared_budgets_due')
      .on(table.effectiveAt)
      .where(sql`effective_at is not null`),
  ],
);

export type SharedBudget = typeof sharedBudgets.$inferSelect;

/** They change only under their agent's lock. Their limits and payees never do. */
export const tasks = pgTable(
  'tasks',
  {
    /** Also that of its key, and so the `keyId` of its intents. */
    id: text()
      .primaryKey()
      .references(() => apiKeys.id),
    serial: whole().generatedAlwaysAsIdentity(),
    agentId: text()
      .notNull()
      .references(() => agents.id),
    /** From the outermost task to itself. */
    path: text().array().notNull(),
    /** The agent's key that started the outermost. Null if an owner did. */
    makerKeyId: text(),
    name: text().notNull(),
    limits: jsonb().$type<ScopeLimits>().notNull(),
    payees: jsonb().$type<TaskPayee[]>(),
    status: text().$type<TaskView['status']>().notNull(),
    failures: integer().notNull().default(0),
    expiresAt: instant().notNull(),
    endedAt: instant(),
    /** When the sweeper cancels what it has left waiting. Null once that is done. */
    dueAt: instant(),
    createdAt: instant().notNull(),
  },
  (table) => [
    index().on(table.agentId, table.serial),
    index('tasks_open')
      .on(table.agentId, table.dueAt)
      .where(sql`due_at is not null`),
  ],
);

export type Task = typeof tasks.$inferSelect;
