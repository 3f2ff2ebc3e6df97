import { sql } from 'drizzle-orm';
import { boolean, index, integer, jsonb, pgTable, primaryKey, text, uniqueIndex } from 'drizzle-orm/pg-core';
import type { Failure } from '../../core/status.ts';
import type { Tags } from '../../core/tags.ts';
import type { IntentType } from '../../kinds/schema.ts';
import type { Policy } from '../../policy/schema.ts';
import { instant, whole } from './columns.ts';

/** The messages to people that an agent has caused, by kind, in the hour that ends at `until`. */
export interface MessageCounts {
  until: string;
  counts: Record<string, number>;
}

/** An agent's row is the lock for everything of that agent's. */
export const agents = pgTable(
  'agents',
  {
    id: text().primaryKey(),
    serial: whole().generatedAlwaysAsIdentity(),
    ownerId: text().notNull(),
    name: text().notNull(),
    persona: text(),
    tags: jsonb().$type<Tags>().notNull().default({}),
    address: text(),
    /** Its owner has only named the address: the account has yet to sign for this agent. */
    addressUnproved: boolean().notNull().default(false),
    /** The account contract that holds a `contract` agent's funds. Written once. */
    contractAddress: text().unique(),
    /** The recovery key that the ledger has confirmed as a signer of its account. */
    recoveryAddress: text(),
    capabilities: jsonb().$type<IntentType[]>().notNull(),
    signer: text().$type<'managed' | 'testnet' | 'wallet' | 'hardware' | 'contract'>().notNull(),
    standing: text().$type<'active' | 'paused' | 'deactivated'>().notNull().default('active'),
    /** Why it is paused. */
    pause: jsonb().$type<Failure>(),
    /** When a restore was noticed. Until its books have caught up with the ledger, it is held. */
    unreconciledSince: instant(),
    /** The agent that holds its reserves and pays its fees, and that agent's address. Written once. */
    fundedBy: text(),
    funderAddress: text(),
    funded: boolean().notNull().default(false),
    fundingCheckedAt: instant(),
    provisioningError: jsonb().$type<Failure>(),
    failures: integer().notNull().default(0),
    messageCounts: jsonb().$type<MessageCounts>(),
    /** Rises with each change to this row or to the agent's keys, so that admission can trust what it remembers. */
    version: integer().notNull().default(0),
    policyVersion: integer().notNull().default(0),
    policyHash: text().notNull().default(''),
    chainLength: whole().notNull().default(0),
    chainHead: text(),
    createdAt: instant().notNull(),
  },
  (table) => [
    index().on(table.ownerId, table.serial),
    uniqueIndex()
      .on(table.address)
      .where(sql`not address_unproved`),
  ],
);
export type Agent = typeof agents.$inferSelect;

export const policies = pgTable(
  'policies',
  {
    agentId: text()
      .notNull()
      .references(() => agents.id),
    version: integer().notNull(),
    policy: jsonb().$type<Policy>().notNull(),
    createdAt: instant().notNull(),
  },
  (table) => [primaryKey({ columns: [table.agentId, table.version] })],
);
