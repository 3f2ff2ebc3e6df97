import { sql } from 'drizzle-orm';
import {
  bigint,
  boolean,
  check,
  index,
  integer,
  jsonb,
  pgTable,
  text,
  uniqueIndex,
} from 'drizzle-orm/pg-core';
import type { Failure } from '../../core/status.ts';
import type { Signing } from '../../queue/messages.ts';
import { instant, stroops, whole } from './columns.ts';
import type { Partner } from '../../kinds/partner.ts';

/** Stroops that may leave the agent's account, by asset. Zero marks a trustline that is changing. */
export type Debits = Record<string, string>;

/**
 * Something signed that may land: an envelope that we submit on a lane, or an auth entry that a seller does.
 * It is written before the signer sees it, and is live until ledger proof gives it an outcome.
 */
export const attempts = pgTable(
  'attempts',
  {
    /** An envelope's hash, so one transaction is never two attempts. An entry has its intent's hash. */
    id: text().primaryKey(),
    type: text().$type<'envelope' | 'entry'>().notNull(),
    agentId: text().notNull(),
    /** The intents that it carries, in the order of its operations. */
    intentIds: text().array().notNull(),
    /** An envelope's source account, or an entry's payer. */
    source: text().notNull(),
    /** Built for an agent whose address is unproved, and so on no lane. */
    sourceUnproved: boolean().notNull().default(false),
    /** What the chain takes once from that source: a sequence number, or an entry's nonce. */
    nonce: bigint({ mode: 'bigint' }).notNull(),
    /** The last of a pack's sequence numbers, if that is not its own: see `kinds/pack.ts`. */
    bumpTo: bigint({ mode: 'bigint' }),
    partner: jsonb().$type<Partner>(),
    debits: jsonb().$type<Debits>().notNull(),
    /** The transaction's whole fee, with any resource fee and fee bump. A seller pays an entry's. */
    bid: stroops().notNull(),
    builtAtLedger: integer().notNull(),
    maxTime: whole(),
    expiresAtLedger: integer(),
    xdr: text(),
    walletSignature: text(),
    signedXdr: text(),
    /** Why it was not signed, and for which intents if not all. That ends nothing, since a copy of the request may have been. */
    refusal: jsonb().$type<Failure & { intentIds?: string[] | undefined }>(),
    /** Set once its proof is overdue: the follower passes over it until then. */
    lookAt: instant(),
    outcome: text().$type<'succeeded' | 'failed' | 'expired' | 'superseded' | 'unproven'>(),
    /** Once it is dead or has failed, its queued intents keep its pair until `released`. A person has `waived` the evidence for that. */
    pair: text().$type<'waived' | 'released'>(),
    /** For the signer: the hashes of earlier signatures that are known not to have paid. */
    replaces: text().array(),
    /** The signer has remembered an envelope that a person signs. Only then is it shown. */
    noted: boolean().notNull().default(false),
    ledger: integer(),
    closedAt: instant(),
    feeCharged: stroops(),
    resultXdr: text(),
    createdAt: instant().notNull(),
  },
  (table) => [
    index('attempts_live')
      .on(table.agentId)
      .where(sql`outcome is null`),
    uniqueIndex('attempts_one_live_per_lane')
      .on(table.source)
      .where(sql`outcome is null and type = 'envelope' and not source_unproved`),
    uniqueIndex('attempts_one_live_per_claim')
      .on(table.agentId)
      .where(sql`outcome is null and source_unproved`),
    index().on(table.agentId, table.ledger),
    index().on(table.source, table.nonce),
    check(
      'attempts_expire',
      sql`case type when 'envelope' then max_time is not null and xdr is not null else expires_at_ledger is not null end`,
    ),
  ],
);

type Stored = typeof attempts.$inferSelect;
export type Envelope = Stored & { type: 'envelope'; maxTime: number; xdr: string };
export type Entry = Stored & { type: 'entry'; expiresAtLedger: number };
export type Attempt = Envelope | Entry;

/** What the signer's memory has said of an intent, after a restore or when it would not sign. */
export const recollections = pgTable('recollections', {
  intentId: text().primaryKey(),
  signings: jsonb().$type<Signing[]>().notNull(),
  /** A person has decided that none of them paid. */
  overruled: boolean().notNull().default(false),
  answeredAt: instant().notNull(),
});
