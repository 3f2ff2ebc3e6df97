import { sql } from 'drizzle-orm';
import { boolean, check, index, pgTable, text } from 'drizzle-orm/pg-core';
import type { SignInMethod } from '../wire/people.ts';
import { instant, whole } from '../db/schema/columns.ts';

export const sessions = pgTable(
  'sessions',
  {
    id: text().primaryKey(),
    serial: whole().generatedAlwaysAsIdentity(),
    hash: text().notNull().unique(),
    /** A browser's cookie never opens the API, nor the API's token the dashboard. */
    door: text().$type<'dashboard' | 'api'>().notNull(),
    method: text().$type<SignInMethod>().notNull(),
    /** What was proved: a key's hash, an OIDC subject, a wallet's address or a passkey's id. */
    identity: text().notNull(),
    ownerId: text(),
    role: text().$type<'approver' | 'auditor' | 'owner' | 'operator'>().notNull(),
    subject: text().notNull(),
    keyId: text(),
    createdAt: instant().notNull(),
    expiresAt: instant().notNull(),
  },
  (table) => [
    index().on(table.ownerId, table.serial),
    index().on(table.identity),
    index().on(table.expiresAt),
  ],
);
export type StoredSession = typeof sessions.$inferSelect;

/** A challenge is stored only once a known person has answered it, so a stranger can add no row. */
export const spentChallenges = pgTable('spent_challenges', {
  hash: text().primaryKey(),
  spentAt: instant().notNull(),
});

/** At most one row. Postgres draws the value, so that no statement, and so no error message, holds it. */
export const challengeRoot = pgTable(
  'challenge_root',
  {
    single: boolean().primaryKey().default(true),
    value: text()
      .notNull()
      .default(sql`(gen_random_uuid()::text || gen_random_uuid()::text)`),
  },
  (table) => [check('challenge_root_single_row', sql`${table.single}`)],
);
