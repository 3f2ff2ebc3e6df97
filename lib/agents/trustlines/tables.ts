import { boolean, pgTable, primaryKey, text } from 'drizzle-orm/pg-core';
import { agents } from '../../db/schema/agents.ts';
import { instant } from '../../db/schema/columns.ts';

/** Assets that a policy has gained, until the account has had their trustlines. One that is then removed stays off. */
export const wantedTrustlines = pgTable(
  'wanted_trustlines',
  {
    agentId: text()
      .notNull()
      .references(() => agents.id),
    asset: text().notNull(),
    /** What can be done for it has been begun. */
    tried: boolean().notNull().default(false),
    createdAt: instant().notNull(),
  },
  (table) => [primaryKey({ columns: [table.agentId, table.asset] })],
);
