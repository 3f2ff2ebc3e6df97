import { jsonb, pgTable, text } from 'drizzle-orm/pg-core';
import { instant } from '../../db/schema/columns.ts';
import { lanes } from '../../db/schema/intents.ts';

/** The recovery key that could empty a channel, when the ledger was last read. */
export const channelRecovery = pgTable('channel_recovery', {
  address: text()
    .primaryKey()
    .references(() => lanes.address, { onDelete: 'cascade' }),
  recoveryAddress: text().notNull(),
});

/** Each recovery key that the deployment has pinned, and `none`. All but the present one come off every account. */
export const recoveryKeys = pgTable('recovery_keys', { address: text().primaryKey() });

/** The old recovery keys on an agent's account or a channel, when the ledger was last read. */
export const oldKeyChecks = pgTable('old_key_checks', {
  address: text()
    .primaryKey()
    .references(() => lanes.address, { onDelete: 'cascade' }),
  /** The key that was pinned at that read. Null until the first. */
  pinned: text(),
  found: jsonb().$type<string[]>().notNull().default([]),
  askedAt: instant().notNull(),
});
