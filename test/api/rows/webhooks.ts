import { createWebhook } from '../../../lib/webhooks/webhooks.ts';
import { deliveries } from '../../../lib/webhooks/tables.ts';

// No row may send anything out: the event never happens here, and the stored target is refused unresolved.
const body = { url: 'https://hooks.invalid/a', events: ['schedule.skipped'] };

async function withDelivery({ purser }) {
  const development = { ...purser.services, webhooks: { allowPrivateTargets: true } };
  const { id } = (await createWebhook(development, 'acme', { ...body, url: purser.url, format: 'standard' }))
    .webhook;
  const db = purser.services.db.sql;
  const sent = {
    event: 'schedule.skipped',
    body: '{}',
    status: 'delivered',
    attempts: 1,
    createdAt: new Date(),
  };
  await db.insert(deliveries).values({ id, webhookId: id, ...sent });
  return id;
}

const owned = (route, status) => ({
  route,
  status,
  roles: ['owner'],
  owned: true,
  request: async (world) => ({ path: route.split(' ')[1].replace(':id', await withDelivery(world)) }),
});

export const rows = [
  { route: 'POST /v1/webhooks', roles: ['owner'], status: 201, request: () => ({ body }) },
  { route: 'GET /v1/webhooks', roles: ['owner'], status: 200 },
  owned('DELETE /v1/webhooks/:id', 204),
  owned('GET /v1/webhooks/:id/deliveries', 200),
  owned('POST /v1/deliveries/:id/redeliver', 202),
];
