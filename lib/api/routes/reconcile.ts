import * as z from 'zod';
import { HASH_PATTERN } from '../../core/patterns.ts';
import { cursorSchema, progressSchema, reconcile } from '../../restore/index.ts';
import { matchByHand } from '../../restore/prove.ts';
import { reachIntent } from '../../http/context.ts';
import { type Route, route } from '../route.ts';
import { intentView, intentViewSchema } from '../views.ts';

export type { Progress } from '../../restore/index.ts';

export const reconcileRoutes: Route[] = [
  route({
    method: 'POST',
    path: '/v1/reconcile',
    summary: 'One step of matching a restored database with the ledger, while the pipeline is held',
    roles: ['operator'],
    body: { schema: z.strictObject({ cursor: cursorSchema.optional() }) },
    replies: { 200: progressSchema },
    handle: async ({ c, services, caller, body }) => c.json(await reconcile(services, caller, body.cursor)),
  }),
  route({
    method: 'POST',
    path: '/v1/intents/:id/match',
    summary: 'Say which transaction a parked intent was',
    roles: ['owner', 'operator'],
    body: {
      schema: z.strictObject({ txHash: z.string().regex(HASH_PATTERN, 'must be 64 lower-case hex digits') }),
    },
    replies: { 200: intentViewSchema },
    async handle({ c, services, caller, id, body }) {
      const intent = await reachIntent(services, caller, id);
      return c.json(intentView(await matchByHand(services, intent, body.txHash, caller)));
    },
  }),
];
