import { sql } from 'drizzle-orm';
import { index, integer, jsonb, pgTable, text } from 'drizzle-orm/pg-core';
import type { Failure } from '../core/status.ts';
import { instant, whole } from '../db/schema/columns.ts';
import type { DELIVERY_STATUSES, WEBHOOK_FORMATS } from '../wire/webhooks.ts';

/** A first attempt on which the notifier has not yet reported. */
export const UNANSWERED = sql`due_at is not null and attempts = 1 and last_error is null`;

/** `url` and `secret` are both secrets. They are stored encrypted, and neither may reach a log or a record. */
export const webhooks = pgTable(
  'webhooks',
  {
    id: text().primaryKey(),
    serial: whole().generatedAlwaysAsIdentity(),
    ownerId: text().notNull(),
    url: text().notNull(),
    secret: text().notNull(),
    /** Of the encryption key. Null in a row from 0.1.0, until a sweep has encrypted it. */
    keyId: text(),
    format: text().$type<(typeof WEBHOOK_FORMATS)[number]>().notNull(),
    /** Null means all. */
    events: jsonb().$type<string[]>(),
    status: text().$type<'active' | 'disabled'>().notNull().default('active'),
    /** While its receiver is overloaded: how many deliveries a sweep may send. */
    pace: integer(),
    pausedUntil: instant(),
    /** A deleted webhook is kept, unseen, until its last delivery has ended. */
    removedAt: instant(),
    createdAt: instant().notNull(),
  },
  (table) => [index().on(table.ownerId, table.serial)],
);
export type Webhook = typeof webhooks.$inferSelect;

/** The outbox. A row commits with the change that it tells of. */
export const deliveries = pgTable(
  'deliveries',
  {
    id: text().primaryKey(),
    serial: whole().generatedAlwaysAsIdentity(),
    webhookId: text()
      .notNull()
      .references(() => webhooks.id, { onDelete: 'cascade' }),
    event: text().notNull(),
    body: text().notNull(),
    status: text().$type<(typeof DELIVERY_STATUSES)[number]>().notNull(),
    attempts: integer().notNull(),
    lastError: jsonb().$type<Failure>(),
    /** When the sweeper makes the next attempt. Null unless it is pending. */
    dueAt: instant(),
    createdAt: instant().notNull(),
  },
  (table) => [
    index().on(table.webhookId, table.serial),
    index().on(table.createdAt),
    index('deliveries_pending')
      .on(table.dueAt)
      .where(sql`due_at is not null`),
    index('deliveries_unanswered').on(table.id).where(UNANSWERED),
  ],
);
export type Delivery = typeof deliveries.$inferSelect;
