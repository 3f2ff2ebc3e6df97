import { sql } from 'drizzle-orm';
import { boolean, index, integer, jsonb, pgTable, text, uniqueIndex } from 'drizzle-orm/pg-core';
import type { Timings } from '../../core/progress.ts';
import type { Failure, IntentStatus, Simulation, UntrustedValue } from '../../core/status.ts';
import type { AgentIntent } from '../../kinds/schema.ts';
import { IS_SYSTEM_INTENT } from '../kinds.ts';
import type { Decision } from '../../policy/decision.ts';
import { agents } from './agents.ts';
import { batches } from './batches.ts';
import { instant, stroops, whole } from './columns.ts';
import { indexesByAgent, OF_AGENT, ORIGIN } from './submissions.ts';

/** An intent in one of these has not paid and never will, so its reference is free again. */
export const REFERENCE_TAKEN = sql`reference is not null and status not in ('denied', 'failed', 'rejected', 'expired', 'cancelled')`;

export const UNFINISHED = sql`status in ('queued', 'awaiting_approval', 'awaiting_signature', 'signing', 'submitted', 'dead_letter')`;

/** Written out, as a partial index is matched against the query's text and not its parameters. */
export const CONFIRMED = sql`intents.status = 'confirmed'`;

export const BEHIND_OWN = sql`status = 'queued' and error ->> 'code' = 'payments_in_flight'`;

/** An agent's single intents wait for lanes in one line, and each batch's rows in another. */
export const LINE = sql`coalesce(batch_id, '')`;

export const intents = pgTable(
  'intents',
  {
    ...OF_AGENT,
    intent: jsonb().$type<AgentIntent>().notNull(),
    intentHash: text().notNull(),
    status: text().$type<IntentStatus>().notNull(),
    decision: jsonb().$type<Decision>().notNull(),
    approvalId: text(),
    /** For a row of a batch: the batch, and its place there, from 0. */
    batchId: text().references(() => batches.id),
    batchIndex: integer(),
    simulation: jsonb().$type<Simulation>(),
    txHash: text(),
    /** What a seller is to be handed, while its attempt is live. */
    paymentHeader: text(),
    ledger: integer(),
    fee: stroops(),
    /** What a path payment took of the asset that it paid with. */
    cost: stroops(),
    error: jsonb().$type<Failure>(),
    ...ORIGIN,
    reference: text(),
    untrustedValues: jsonb().$type<UntrustedValue[]>(),
    /** Its latest attempt, which is live while it is `signing` or `submitted`. So it never has two. */
    attemptId: text(),
    /** At getting through gates 4 and 5, since it was last sent on by a person. */
    tries: integer().notNull().default(0),
    envelopeCount: integer().notNull().default(0),
    /** For a person's wallet: whether they have asked for the envelope, and by when they must. */
    signerReady: boolean().notNull().default(false),
    signBy: instant(),
    waitingForLane: boolean().notNull().default(false),
    /** It cost more than a channel would spend on it, so it takes the agent's own account. */
    ownLane: boolean().notNull().default(false),
    /** Until then a worker has it or it is backing off, and a repeated message leaves it alone. */
    busyUntil: instant(),
    /** When the sweeper wakes it. Null when only a person can. */
    dueAt: instant(),
    /** The `X-Request-Id` of the request that made it. */
    requestId: text(),
    timings: jsonb().$type<Timings>(),
    createdAt: instant().notNull(),
    updatedAt: instant().notNull(),
  },
  (table) => [
    ...indexesByAgent(table),
    // The reference first, so that it also finds those of an owner's other agents.
    uniqueIndex().on(table.reference, table.agentId).where(REFERENCE_TAKEN),
    index('intents_by_reference')
      .on(table.agentId, table.reference)
      .where(sql`reference is not null`),
    uniqueIndex('intents_by_batch')
      .on(table.batchId, table.batchIndex)
      .where(sql`batch_id is not null`),
    index('intents_by_tag')
      .using('gin', sql`(intent -> 'tags') jsonb_path_ops`)
      .where(sql`intent -> 'tags' is not null`),
    // Partial, so that an intent that is simply paid never writes to it.
    index('intents_unpaid')
      .on(table.agentId, table.status, table.serial)
      .where(sql`status in ('denied', 'failed', 'rejected', 'expired', 'cancelled')`),
    index('intents_answered')
      .on(table.agentId, table.updatedAt)
      .where(sql`status in ('confirmed', 'rejected')`),
    index('intents_unfinished').on(table.status, table.dueAt).where(UNFINISHED),
    index('intents_housekeeping').on(table.agentId, table.serial).where(IS_SYSTEM_INTENT),
    index('intents_behind_own').on(table.agentId).where(BEHIND_OWN),
    index('intents_waiting_for_lane')
      .on(table.agentId, LINE, table.serial)
      .where(sql`waiting_for_lane`),
  ],
);
export type StoredIntent = Omit<typeof intents.$inferSelect, 'serial'>;

/** The intents that one envelope carries, in the order of its operations. They share their last attempt. */
export type Pack = readonly [lead: StoredIntent, ...riders: StoredIntent[]];

export const asPack = ([lead, ...riders]: readonly StoredIntent[]): Pack | null =>
  lead ? [lead, ...riders] : null;

export const lanes = pgTable(
  'lanes',
  {
    address: text().primaryKey(),
    serial: whole().generatedAlwaysAsIdentity(),
    /** Null for a channel account, which serves every agent. */
    agentId: text()
      .unique()
      .references(() => agents.id),
    /** The lease. It ends when its intents have all given it up, never by a clock. */
    intentId: text().unique(),
    /** The rest of that intent's pack, in order. The first takes its place when it leaves. */
    riders: text()
      .array()
      .notNull()
      .default(sql`'{}'`),
    /** The batch that has it, or that had it last. */
    batchId: text(),
    leasedToAgent: text(),
    /** A read older than this ledger shows a sequence number that is already used. */
    lastLedger: integer().notNull().default(0),
    spendable: stroops(),
    /** What a channel has paid in fees on `feesDay`, in stroops by owner. */
    feesByOwner: jsonb().$type<Record<string, number>>().notNull().default({}),
    feesDay: text(),
    checkedAt: instant(),
  },
  (table) => [
    index().on(table.leasedToAgent),
    index('lanes_of_batch')
      .on(table.batchId)
      .where(sql`batch_id is not null and intent_id is not null`),
  ],
);
export type Lane = typeof lanes.$inferSelect;

export const lesseesOf = ({ intentId, riders }: Lane): string[] =>
  intentId === null ? [] : [intentId, ...riders];

/** For a query of `lanes` within one of `intents`. */
export const RIDDEN = sql`lanes.batch_id = intents.batch_id and lanes.intent_id is not null and intents.id = any(riders)`;

/** Its pack's lead is woken for it. */
export const IS_RIDER = sql`(intents.batch_id is not null and exists (select from lanes where ${RIDDEN}))`;
