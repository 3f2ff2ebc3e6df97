import { sql } from 'drizzle-orm';
import { boolean, check, jsonb, pgTable, text } from 'drizzle-orm/pg-core';
import type { Beat } from '../../queue/messages.ts';
import { instant, whole } from './columns.ts';

export interface KnownLedger {
  sequence: number;
  closeTime: number;
}

export interface StoredBeat extends Beat {
  /** How many activity records there were when the token was made. */
  position: number;
  /** How often the signer has confirmed a token. */
  answers: number;
  /** Of the server and the database, when it last did. */
  identity: string;
  /** The incarnation in which the token was made. */
  madeIn?: string;
  /** That of the last token that the signer confirmed. */
  confirmedIn?: string | null | undefined;
  /** The signer's last attempts, if a restore explains why the database lacks any. */
  excused?: string[] | undefined;
}

/** The latest restore. Times are in milliseconds. */
export interface Restore {
  reason: string;
  at: number;
  /** The signer's memory showed it, and so can tell a repeated request from a new one. */
  witnessed: boolean;
  /** The signer has stopped signing for the database that was lost. */
  fenced: boolean;
  /** A moment after that. */
  from?: { time: number; ledger: number };
  released: boolean;
}

/** Exactly one row. */
export const deployment = pgTable(
  'deployment',
  {
    single: boolean().primaryKey().default(true),
    networkPassphrase: text(),
    /** A recent ledger of a test network. A server without it has been reset. */
    knownLedger: jsonb().$type<KnownLedger>(),
    networkReset: boolean().notNull().default(false),
    killSwitch: boolean().notNull().default(false),
    killSwitchReason: text(),
    /** While set, no new envelope is built, and nothing is denied for it. */
    heldSince: instant(),
    holdReason: text(),
    beat: jsonb().$type<StoredBeat>(),
    restore: jsonb().$type<Restore>(),
    channelKey: text(),
    channelsBusyUntil: instant(),
    sweptAt: instant(),
    chainLength: whole().notNull().default(0),
    chainHead: text(),
  },
  (table) => [check('deployment_single_row', sql`${table.single}`)],
);
export type Deployment = typeof deployment.$inferSelect;
