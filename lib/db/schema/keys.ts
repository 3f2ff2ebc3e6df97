import { index, jsonb, pgTable, text } from 'drizzle-orm/pg-core';
import { instant, whole } from './columns.ts';

export const apiKeys = pgTable(
  'api_keys',
  {
    id: text().primaryKey(),
    serial: whole().generatedAlwaysAsIdentity(),
    /** SHA-256: a key is 256 random bits, so a slow hash would add nothing. */
    hash: text().notNull().unique(),
    ownerId: text().notNull(),
    role: text().$type<'agent' | 'approver' | 'auditor'>().notNull(),
    subject: text().notNull(),
    /** Empty for an auditor, who reads all of the owner's. */
    agentIds: jsonb().$type<string[]>().notNull(),
    expiresAt: instant(),
    revokedAt: instant(),
    /** When a rotation made the present secret. */
    rotatedAt: instant(),
    createdAt: instant().notNull(),
  },
  (table) => [index().on(table.ownerId, table.serial)],
);
export type ApiKey = typeof apiKeys.$inferSelect;

/** What a key was before a rotation. Until it expires it opens that key, so all that either does is one key's work. */
export const replacedKeys = pgTable(
  'replaced_keys',
  {
    hash: text().primaryKey(),
    keyId: text()
      .notNull()
      .references(() => apiKeys.id),
    expiresAt: instant().notNull(),
    /** When a rotation made this secret. Null for the one that the key was issued with. */
    rotatedAt: instant(),
  },
  (table) => [index().on(table.keyId)],
);
