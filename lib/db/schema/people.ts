import { index, pgTable, text } from 'drizzle-orm/pg-core';
import { instant, whole } from './columns.ts';
import { apiKeys } from './keys.ts';

/** An approver who signs in. Their name, agents and revocation are those of a key that nobody holds. */
export const people = pgTable(
  'people',
  {
    id: text()
      .primaryKey()
      .references(() => apiKeys.id),
    oidcIssuer: text(),
    oidcSubject: text(),
    wallet: text(),
    /** When they first signed in for this owner. Until then the owner has only named them. */
    acceptedAt: instant(),
    invitationHash: text().unique(),
    invitationExpiresAt: instant(),
  },
  (table) => [index().on(table.oidcSubject), index().on(table.wallet)],
);

export const passkeys = pgTable(
  'passkeys',
  {
    credentialId: text().primaryKey(),
    personId: text()
      .notNull()
      .references(() => people.id),
    rpId: text().notNull(),
    /** COSE, as the authenticator gave it. */
    coseKey: text().notNull(),
    /** The same key as SPKI. Both are in base64url. */
    publicKey: text().notNull(),
    counter: whole().notNull(),
    createdAt: instant().notNull(),
  },
  (table) => [index().on(table.personId)],
);
export type StoredPasskey = typeof passkeys.$inferSelect;
