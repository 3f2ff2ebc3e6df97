import { and, desc, eq } from 'drizzle-orm';
import * as z from 'zod';
import { failureSchema } from '../../core/status.ts';
import { describeIssues, notFound, Refusal } from '../../core/refusal.ts';
import { EVENT_TYPES } from '../../wire/events.ts';
import { redeliver } from '../../webhooks/deliveries.ts';
import { type Target, targetReader } from '../../webhooks/encryption.ts';
import { createWebhook, deleteWebhook, newWebhookSchema, ownedBy } from '../../webhooks/webhooks.ts';
import { before, mapPage, toPage } from '../../db/page.ts';
import {
  deliveries,
  type Delivery,
  DELIVERY_STATUSES,
  type Webhook,
  WEBHOOK_FORMATS,
  webhooks,
} from '../../webhooks/tables.ts';
import { ownerIdOf } from '../../http/context.ts';
import { pageOf, pageQuery, type Route, route } from '../route.ts';

export const webhookViewSchema = z.object({
  id: z.string(),
  origin: z
    .string()
    .describe('The rest of the URL may be a secret, so it is never shown. Empty while "unreadable".'),
  format: z.enum(WEBHOOK_FORMATS),
  events: z.array(z.string()),
  status: z
    .enum(['active', 'disabled', 'unreadable'])
    .describe('"unreadable": its encryption key is not there.'),
  createdAt: z.iso.datetime(),
});

const webhookView = (
  { id, format, events, status, createdAt }: Webhook,
  target: Target | null,
): z.output<typeof webhookViewSchema> => ({
  id,
  origin: target ? new URL(target.url).origin : '',
  format,
  events: events ?? EVENT_TYPES,
  status: target ? status : 'unreadable',
  createdAt: createdAt.toISOString(),
});

export const deliveryViewSchema = z.object({
  id: z.string().describe('Its "webhook-id" header.'),
  webhookId: z.string(),
  event: z.string(),
  body: z.string(),
  status: z.enum(DELIVERY_STATUSES),
  attempts: z.int(),
  lastError: failureSchema.nullable(),
  nextAttemptAt: z.iso.datetime().nullable(),
  createdAt: z.iso.datetime(),
});

function deliveryView(delivery: Delivery): z.output<typeof deliveryViewSchema> {
  const { id, webhookId, event, body, status, attempts, lastError, dueAt, createdAt } = delivery;
  const times = { nextAttemptAt: dueAt?.toISOString() ?? null, createdAt: createdAt.toISOString() };
  return { id, webhookId, event, body, status, attempts, lastError, ...times };
}

const bySerial = ({ serial }: { serial: number }): number => serial;

export const webhookRoutes: Route[] = [
  route({
    method: 'POST',
    path: '/v1/webhooks',
    creates: true,
    summary: 'Add a webhook for all of this owner’s agents',
    roles: ['owner'],
    // A URL may hold "?secret=…", for which the usual check of a body would refuse it.
    rawBody: { schema: newWebhookSchema },
    replies: { 201: webhookViewSchema.extend({ secret: z.string().describe('Shown this once.') }) },
    async handle({ c, services, caller, body }) {
      const { data, error } = newWebhookSchema.safeParse(body);
      if (!data) throw new Refusal(400, 'invalid_request', describeIssues(error));
      const { webhook, target } = await createWebhook(services, ownerIdOf(caller), data);
      return c.json({ ...webhookView(webhook, target), secret: target.secret }, 201);
    },
  }),
  route({
    method: 'GET',
    path: '/v1/webhooks',
    summary: 'List webhooks',
    roles: ['owner'],
    query: pageQuery,
    replies: { 200: pageOf(webhookViewSchema) },
    async handle({ c, services, caller, query }) {
      const rows = await services.db.sql
        .select()
        .from(webhooks)
        .where(and(ownedBy(ownerIdOf(caller)), before(webhooks.serial, query)))
        .orderBy(desc(webhooks.serial))
        .limit(query.limit + 1);
      const targetOf = await targetReader(services);
      return c.json(mapPage(toPage(rows, query, bySerial), (row) => webhookView(row, targetOf(row))));
    },
  }),
  route({
    method: 'DELETE',
    path: '/v1/webhooks/:id',
    summary: 'Delete a webhook, which is told so',
    roles: ['owner'],
    replies: { 204: null },
    async handle({ c, services, caller, id }) {
      await deleteWebhook(services, caller, ownerIdOf(caller), id);
      return c.body(null, 204);
    },
  }),
  route({
    method: 'GET',
    path: '/v1/webhooks/:id/deliveries',
    summary: 'List a webhook’s deliveries of the last 30 days',
    roles: ['owner'],
    query: pageQuery.extend({ status: z.enum(DELIVERY_STATUSES).optional() }),
    replies: { 200: pageOf(deliveryViewSchema) },
    async handle({ c, services: { db }, caller, id, query }) {
      const owned = and(eq(webhooks.id, id), ownedBy(ownerIdOf(caller)));
      if ((await db.sql.$count(webhooks, owned)) === 0) throw notFound('webhook');
      const inStatus = query.status && eq(deliveries.status, query.status);
      const rows = await db.sql
        .select()
        .from(deliveries)
        .where(and(eq(deliveries.webhookId, id), inStatus, before(deliveries.serial, query)))
        .orderBy(desc(deliveries.serial))
        .limit(query.limit + 1);
      return c.json(mapPage(toPage(rows, query, bySerial), deliveryView));
    },
  }),
  route({
    method: 'POST',
    path: '/v1/deliveries/:id/redeliver',
    summary: 'Send a delivery again',
    roles: ['owner'],
    replies: { 202: deliveryViewSchema },
    async handle({ c, services, caller, id }) {
      return c.json(deliveryView(await redeliver(services, ownerIdOf(caller), id)), 202);
    },
  }),
];
