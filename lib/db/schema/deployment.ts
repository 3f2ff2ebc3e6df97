import { sql } from 'drizzle-orm';
import { boolean, check, jsonb, pgTable, text } from 'drizzle-orm/pg-core';
import { instant, whole } from './columns.ts';

export interface KnownLedger {
  sequence: number;
  closeTime: number;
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
    channelKey: text(),
    channelsBusyUntil: instant(),
    sweptAt: instant(),
    chainLength: whole().notNull().default(0),
    chainHead: text(),
  },
  (table) => [check('deployment_single_row', sql`${table.single}`)],
);
export type Deployment = typeof deployment.$inferSelect;
