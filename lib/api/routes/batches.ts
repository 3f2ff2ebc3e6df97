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
import { PREFER, waitSeconds } from '../headers.ts';
import { type Route, route } from '../route.ts';
import { statusAfterWait, submissionOf, submitting } from '../submit.ts';
import { readIntentPage } from '../views.ts';

const batchBody = { schema: batchSchema, code: 'invalid_request', maxBytes: MAX_BATCH_BYTES };
const readers = ['agent', 'approver', 'owner'] as const;

const isAtRest = ({ status }: Batch): boolean => status !== 'running';

const awaitRest = ({ db, runtime }: Services, first: Batch, seconds: number): Promise<Batch> =>
  waitFor(runtime, seconds, first, () => findBatch(db.sql, first.id), isAtRest);

/** The wait counts from `began`, as admitting many rows takes some of a request's time. */
async function answerAdmitted(
  c: Context,
  services: Services,
  admitted: Batch,
  began: number,
): Promise<Response> {
  const batch = await awaitRest(services, admitted, waitSeconds(c) - (services.runtime.now() - began) / 1000);
  return c.json(await batchView(services.db.sql, batch), statusAfterWait(c, isAtRest(batch)));
}

export const batchRoutes: Route[] = [
  route({
    ...submitting(batchViewSchema),
    path: '/v1/agents/:id/batches',
    summary: 'Submit up to 5,000 payments: all are admitted or none is, and one approval covers them',
    roles: ['agent', 'owner'],
    rawBody: batchBody,
    async handle(call) {
      const { c, services } = call;
      const began = services.runtime.now();
      return answerAdmitted(c, services, await admitBatch(services, await submissionOf(call)), began);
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
    async handle({ c, services, caller, id }) {
      const batch = await awaitRest(services, await reachBatch(services, caller, id), waitSeconds(c));
      return c.json(await batchView(services.db.sql, batch));
    },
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
      return answerAdmitted(c, services, batch, began);
    },
  }),
];
