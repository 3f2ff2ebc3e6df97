import { sql } from 'drizzle-orm';
import { index, integer, jsonb, pgTable, primaryKey, text } from 'drizzle-orm/pg-core';
import type { Memo } from '../core/memo.ts';
import type { Tags } from '../core/tags.ts';
import { instant, stroops, whole } from '../db/schema/columns.ts';
import type { AccountKind } from '../db/schema/movements.ts';

// Lines of the statements, kept flat so that a report or a list needs no movement, intent or policy.

/** A `payment` or an `allowance` line. */
export const spending = pgTable(
  'spending',
  {
    closedAt: instant().notNull(),
    ledger: integer().notNull(),
    place: integer().notNull(),
    line: integer().notNull(),
    ownerId: text().notNull(),
    agentId: text().notNull(),
    account: text().$type<AccountKind>().notNull(),
    asset: text().notNull(),
    amount: stroops().notNull(),
    /** Its name in the policy of that time, or else its address. */
    payee: text(),
    /** The account that got it, without any `M…` id. */
    recipient: text(),
    /** The intent's own. */
    tags: jsonb().$type<Tags>(),
    taskId: text(),
    /** The shared budgets that it drew on, parents too. */
    budgetIds: text().array(),
  },
  (table) => [
    primaryKey({ columns: [table.agentId, table.ledger, table.place, table.account, table.line] }),
    index().on(table.ownerId, table.closedAt),
  ],
);

export const deposits = pgTable(
  'deposits',
  {
    id: text().primaryKey(),
    serial: whole().generatedAlwaysAsIdentity(),
    agentId: text().notNull(),
    account: text().notNull(),
    asset: text().notNull(),
    amount: stroops().notNull(),
    sender: text(),
    memo: jsonb().$type<Memo>(),
    txHash: text().notNull(),
    ledger: integer().notNull(),
    closedAt: instant().notNull(),
    /** For a small one that made an event: the ration that it counts against. */
    ration: text(),
  },
  (table) => [
    index().on(table.agentId, table.serial),
    index()
      .on(table.ration)
      .where(sql`ration is not null`),
  ],
);
export type Deposit = Omit<typeof deposits.$inferSelect, 'serial'>;
