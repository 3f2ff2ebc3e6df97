import { index, jsonb, pgTable, text, unique } from 'drizzle-orm/pg-core';
import type { IntentType } from '../kinds/schema.ts';
import type { Policy } from '../policy/schema.ts';
import { agents } from '../db/schema/agents.ts';
import { instant } from '../db/schema/columns.ts';
import type { Actor } from '../db/chain.ts';

export type Proposed = { policy: Policy } | { capabilities: IntentType[] };

/** Changes that loosen, while they wait. They change only under their agent's lock. */
export const policyChanges = pgTable(
  'policy_changes',
  {
    id: text().primaryKey(),
    agentId: text()
      .notNull()
      .references(() => agents.id),
    kind: text().$type<'policy' | 'capabilities'>().notNull(),
    proposed: jsonb().$type<Proposed>().notNull(),
    /** What it was judged against. If that has changed, by whatever release, it is never applied. */
    basis: text().notNull(),
    loosens: jsonb().$type<string[]>().notNull(),
    requestedBy: jsonb().$type<Actor>().notNull(),
    effectiveAt: instant().notNull(),
    createdAt: instant().notNull(),
  },
  (table) => [unique().on(table.agentId, table.kind), index().on(table.effectiveAt)],
);
export type PolicyChange = typeof policyChanges.$inferSelect;
