import { sql } from 'drizzle-orm';
import { boolean, index, integer, jsonb, pgTable, primaryKey, text } from 'drizzle-orm/pg-core';
import type { Memo } from '../../core/memo.ts';
import { agents } from './agents.ts';
import { instant, stroops } from './columns.ts';

/** Stroops by asset, as text. */
export type Balances = Record<string, string>;

/** Weights by signer's key, with the thresholds `low`, `medium` and `high`. */
export type Weights = Record<string, number>;

/** An agent's `G…` account, or its account contract. */
export type AccountKind = 'own' | 'contract';

/** An account's balances at the end of a ledger, which closed no earlier than `time`, in Unix seconds. */
export interface Checkpoint {
  ledger: number;
  time: number;
  balances: Balances;
  /** Absent for a contract, for an account that does not exist, and where they were not read. */
  weights?: Weights;
  /** Of a target on RPC: no later ledger changed the account's entries. */
  changedAt?: number | undefined;
}

/** How far each account's history has been read. It goes from one checkpoint to the next. */
export const historyCursors = pgTable(
  'history_cursors',
  {
    agentId: text()
      .notNull()
      .references(() => agents.id),
    account: text().$type<AccountKind>().notNull().default('own'),
    /** Rises with each write, so that of two readers only one is heard. */
    version: integer().notNull().default(0),
    /** Where the books begin. Null if that is the account's creation. */
    since: instant(),
    /** Up to here the movements add up to the ledger's balances. Those of the first may be unknown. */
    checked: jsonb().$type<Checkpoint>().notNull(),
    opened: boolean().notNull(),
    target: jsonb().$type<Checkpoint>(),
    readThrough: integer().notNull(),
    /** How often the history up to the target has fallen short. */
    doubts: integer().notNull().default(0),
    /** The server no longer had some of it. */
    lost: boolean().notNull().default(false),
    /** By a round of the watch. The latest of these is the watch's lease. */
    visitedAtLedger: integer().notNull(),
  },
  (table) => [primaryKey({ columns: [table.agentId, table.account] })],
);
export type HistoryCursor = typeof historyCursors.$inferSelect;

export interface StoredChange {
  asset: string;
  /** Stroops, below zero for money that left. */
  amount: string;
  counterparty: string | null;
  cause?: 'clawback' | 'offer' | 'signature';
}

/**
 * `ours`: an intent's. `allowance`: taken by a spender that an intent approved. `owner`: moved by an account
 * contract's owner. `trade`: an offer of a person's account was taken. `other`: nothing left, but for a clawback.
 * A reconciliation finds those `recovered`, whose envelope was lost, and those `forgotten`, whose intent was too.
 */
export type MovementVerdict =
  'ours' | 'allowance' | 'owner' | 'trade' | 'other' | 'drift' | 'recovered' | 'forgotten';

export const UNBOOKED = sql`verdict is not null and booking <> 'done'`;

/** A transaction on an agent's account, or a gap: the difference that its history does not explain. */
export const movements = pgTable(
  'movements',
  {
    agentId: text()
      .notNull()
      .references(() => agents.id),
    account: text().$type<AccountKind>().notNull().default('own'),
    ledger: integer().notNull(),
    place: integer().notNull(),
    closedAt: instant().notNull(),
    /** Null for a gap. */
    hash: text(),
    gapSince: instant(),
    successful: boolean().notNull(),
    resultCode: text(),
    memo: jsonb().$type<Memo>(),
    /** What the account paid, and what the transaction's source paid, which may be a channel. */
    fee: stroops().notNull(),
    sourceFee: stroops().notNull(),
    changes: jsonb().$type<StoredChange[]>().notNull(),
    signed: boolean().notNull(),
    asSource: boolean().notNull().default(false),
    /** Those that it set. */
    weights: jsonb().$type<Weights>(),
    nonces: jsonb().$type<string[]>().notNull(),
    contractId: text(),
    verdict: text().$type<MovementVerdict>(),
    judgedAt: instant(),
    intentId: text(),
    /** The other intents of a pack. */
    riders: text().array(),
    /** Into spending and deposits, once it is judged. What is booked `again` is no news, and makes no event. */
    booking: text().$type<'due' | 'again' | 'done'>().notNull().default('due'),
  },
  (table) => [
    primaryKey({ columns: [table.agentId, table.ledger, table.place, table.account] }),
    index().on(table.agentId, table.closedAt),
    index('movements_not_ours')
      .on(table.agentId, table.verdict, table.ledger)
      .where(sql`verdict is null or verdict in ('allowance', 'drift', 'forgotten')`),
    index('movements_unbooked').on(table.ledger, table.place).where(UNBOOKED),
    index('movements_gaps')
      .on(table.agentId, table.closedAt)
      .where(sql`hash is null`),
  ],
);
export type Movement = typeof movements.$inferSelect;
