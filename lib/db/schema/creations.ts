import { sql } from 'drizzle-orm';
import { index, pgTable, text } from 'drizzle-orm/pg-core';
import { instant } from './columns.ts';

/** A request that created something under an idempotency key. The two commit together. */
export const creations = pgTable(
  'creations',
  {
    /** Of the owner, the path and the idempotency key. */
    keyHash: text().primaryKey(),
    requestHash: text().notNull(),
    resourceId: text(),
    /** Encrypted under the caller's credential and the idempotency key, of which the database has neither. */
    sealedReply: text(),
    createdAt: instant().notNull(),
  },
  (table) => [
    index('creations_sealed')
      .on(table.createdAt)
      .where(sql`sealed_reply is not null`),
  ],
);
