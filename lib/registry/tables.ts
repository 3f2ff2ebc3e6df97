import { boolean, integer, jsonb, pgTable, primaryKey, text } from 'drizzle-orm/pg-core';
import type { Failure } from '../core/status.ts';
import { agents } from '../db/schema/agents.ts';
import { instant, whole } from '../db/schema/columns.ts';

/** The sweeper's notes on an agent in a registry. They only spare work: the registry says what is so. */
export const registryNotes = pgTable(
  'registry_notes',
  {
    agentId: text()
      .notNull()
      .references(() => agents.id),
    registry: text().notNull(),
    readAt: instant().notNull(),
    /** Deactivated here and not live there, so never read again. */
    settled: boolean().notNull().default(false),
    /** While the activity chain has this length, it holds nothing to anchor. */
    idleAtLength: whole(),
    /** The last anchor found to contradict this database. */
    divergedAt: integer(),
    obstacle: jsonb().$type<Failure & { action: string }>(),
    retryAt: instant(),
  },
  (table) => [primaryKey({ columns: [table.agentId, table.registry] })],
);
export type RegistryNotes = typeof registryNotes.$inferSelect;
