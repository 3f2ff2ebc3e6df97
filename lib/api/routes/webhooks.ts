import { parseWithSecrets } from '../../core/refusal.ts';
import { EVENT_TYPES } from '../../wire/events.ts';
import { redeliver } from '../../webhooks/deliveries.ts';
import { type Target, targetReader } from '../../webhooks/encryption.ts';
import { createWebhook, deleteWebhook, listDeliveries, listWebhooks } from '../../webhooks/webhooks.ts';
import { mapPage } from '../../db/page.ts';
import type { Delivery, Webhook } from '../../webhooks/tables.ts';
import { ownerIdOf } from '../../http/context.ts';
import { type Route, route } from '../route.ts';
import { pageOf, pageQuery } from '../../wire/pages.ts';
import {
  createdWebhookSchema,
  deliveryQuery,
  type DeliveryView,
  deliveryViewSchema,
  newWebhookSchema,
  urlHashOf,
  type WebhookView,
  webhookViewSchema,
} from '../../wire/webhooks.ts';

const webhookView = (
  { id, format, events, status, createdAt }: Webhook,
  target: Target | null,
): WebhookView => ({
  id,
  origin: target ? new URL(target.url).origin : '',
  urlHash: target ? urlHashOf(id, target.url) : undefined,
  format,
  events: events ?? EVENT_TYPES,
  status: target ? status : 'unreadable',
  createdAt: createdAt.toISOString(),
});

function deliveryView(delivery: Delivery): DeliveryView {
  const { id, webhookId, event, body, status, attempts, lastError, dueAt, createdAt } = delivery;
  const times = { nextAttemptAt: dueAt?.toISOString() ?? null, createdAt: createdAt.toISOString() };
  return { id, webhookId, event, body, status, attempts, lastError, ...times };
}

export const webhookRoutes: Route[] = [
  route({
    method: 'POST',
    path: '/v1/webhooks',
    creates: true,
    summary: 'Add a webhook for all of this owner’s agents',
    roles: ['owner'],
    // A URL may hold "?secret=…", for which the usual check of a body would refuse it.
    rawBody: { schema: newWebhookSchema },
    replies: { 201: createdWebhookSchema },
    async handle({ c, services, caller, body }) {
      const asked = parseWithSecrets(newWebhookSchema, body);
      const { webhook, target } = await createWebhook(services, ownerIdOf(caller), asked);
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
      const page = await listWebhooks(services.db.sql, ownerIdOf(caller), query);
      const targetOf = await targetReader(services);
      return c.json(mapPage(page, (row) => webhookView(row, targetOf(row))));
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
    query: deliveryQuery,
    replies: { 200: pageOf(deliveryViewSchema) },
    async handle({ c, services: { db }, caller, id, query }) {
      return c.json(mapPage(await listDeliveries(db.sql, ownerIdOf(caller), id, query), deliveryView));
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
