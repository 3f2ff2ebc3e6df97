import type { Context } from 'hono';
import { batchView, cancelBatch, listBatches, listRows } from '../../batches/batches.ts';
import { retryBatch } from '../../batches/retry.ts';
import { taskIdOf } from '../../budgets/tasks.ts';
import { findBatch } from '../../db/batches.ts';
import type { Batch } from '../../db/schema/batches.ts';
import { assertReach, reachBatch } from '../../http/context.ts';
import { admitBatch } from '../../pipeline/batches/admit.ts';
import { checkBatch } from '../../batches/review.ts';
import type { Services } from '../../pipeline/services.ts';
import { waitFor } from '../../pipeline/wait.ts';
import {
  batchCheckSchema,
  batchQuery,
  batchRowsQuery,
  batchSchema,
  batchViewSchema,
  MAX_BATCH_BYTES,
  retryBatchSchema,
} from '../../wire/batches.ts';
import { intentViewSchema } from '../../wire/intents.ts';
import { pageOf } from '../../wire/pages.ts';
import { IDEMPOTENCY_KEY, idempotencyKey, PREFER, waitSeconds } from '../headers.ts';
import { type Route, route } from '../route.ts';
import { readIntentPage } from '../views.ts';

const batchBody = { schema: batchSchema, code: 'invalid_request', maxBytes: MAX_BATCH_BYTES };
const readers = ['agent', 'approver', 'owner'] as const;

const isAtRest = ({ status }: Batch): boolean => status !== 'running';

/** The wait counts from `began`, as admitting many rows takes some of a request's time. */
async function answer(
  c: Context,
  services: Services,
  first: Batch,
  pending: 200 | 202,
  began?: number,
): Promise<Response> {
  const { db, runtime } = services;
  const seconds = waitSeconds(c);
  const left = seconds - (began === undefined ? 0 : (runtime.now() - began) / 1000);
  const batch = await waitFor(runtime, left, first, () => findBatch(db.sql, first.id), isAtRest);
  return c.json(await batchView(db.sql, batch), seconds > 0 && isAtRest(batch) ? 200 : pending);
}

export const batchRoutes: Route[] = [
  route({
    method: 'POST',
    path: '/v1/agents/:id/batches',
    summary: 'Submit up to 5,000 payments: all are admitted or none is, and one approval covers them',
    roles: ['agent', 'owner'],
    rawBody: batchBody,
    headers: { ...IDEMPOTENCY_KEY, ...PREFER },
    replies: { 200: batchViewSchema, 202: batchViewSchema },
    async handle({ c, services, caller, id, body }) {
      const began = services.runtime.now();
      await assertReach(services, caller, id);
      const job = { agentId: id, caller, input: body, idempotencyKey: idempotencyKey(c) };
      return answer(c, services, await admitBatch(services, job), 202, began);
    },
  }),
  route({
    method: 'POST',
    path: '/v1/agents/:id/batches/check',
    summary: 'A batch’s decision, totals, shortfall, bad rows and unusual rows: holds nothing, signs nothing',
    roles: ['agent', 'owner'],
    rawBody: batchBody,
    replies: { 200: batchCheckSchema },
    async handle({ c, services, caller, id, body }) {
      await assertReach(services, caller, id);
      return c.json(await checkBatch(services, id, caller, body));
    },
  }),
  route({
    method: 'GET',
    path: '/v1/batches',
    summary: 'List batches',
    roles: readers,
    query: batchQuery,
    replies: { 200: pageOf(batchViewSchema) },
    async handle({ c, services: { db }, caller, query }) {
      const page = await listBatches(db.sql, caller, { ...query, keyId: taskIdOf(caller) ?? undefined });
      const data = [];
      for (const batch of page.data) data.push(await batchView(db.sql, batch));
      return c.json({ ...page, data });
    },
  }),
  route({
    method: 'GET',
    path: '/v1/batches/:id',
    summary: 'Read a batch, with its rows counted by status',
    roles: readers,
    headers: PREFER,
    replies: { 200: batchViewSchema },
    handle: async ({ c, services, caller, id }) =>
      answer(c, services, await reachBatch(services, caller, id), 200),
  }),
  route({
    method: 'GET',
    path: '/v1/batches/:id/intents',
    summary: 'List a batch’s rows, in the order in which they were given',
    roles: readers,
    query: batchRowsQuery,
    replies: { 200: pageOf(intentViewSchema) },
    async handle({ c, services, caller, id, query }) {
      await reachBatch(services, caller, id);
      return c.json(await readIntentPage(services, await listRows(services.db.sql, id, query)));
    },
  }),
  route({
    method: 'POST',
    path: '/v1/batches/:id/cancel',
    summary: 'Cancel the rows of a batch that are not yet signed',
    roles: ['agent', 'owner'],
    replies: { 200: batchViewSchema },
    async handle({ c, services, caller, id }) {
      const batch = await cancelBatch(services, await reachBatch(services, caller, id), caller);
      return c.json(await batchView(services.db.sql, batch));
    },
  }),
  route({
    method: 'POST',
    path: '/v1/batches/:id/retry',
    summary: 'Submit a batch’s failed and denied rows as a new batch; a repeat gets that one',
    roles: ['agent', 'owner'],
    body: { schema: retryBatchSchema },
    headers: PREFER,
    replies: { 200: batchViewSchema, 202: batchViewSchema },
    async handle({ c, services, caller, id, body }) {
      const began = services.runtime.now();
      const batch = await retryBatch(services, await reachBatch(services, caller, id), caller, body.except);
      return answer(c, services, batch, 202, began);
    },
  }),
];
