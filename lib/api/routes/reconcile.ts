import { reconcile } from '../../restore/index.ts';
import { matchByHand } from '../../restore/recover.ts';
import { reachIntent } from '../../http/context.ts';
import { type Route, route } from '../route.ts';
import { intentView } from '../views.ts';
import { intentViewSchema } from '../../wire/intents.ts';
import { matchSchema, progressSchema, stepSchema } from '../../wire/reconcile.ts';

export const reconcileRoutes: Route[] = [
  route({
    method: 'POST',
    path: '/v1/reconcile',
    summary: 'One step of matching a restored database with the ledger, while the pipeline is held',
    roles: ['operator'],
    body: { schema: stepSchema },
    replies: { 200: progressSchema },
    handle: async ({ c, services, caller, body }) => c.json(await reconcile(services, caller, body.cursor)),
  }),
  route({
    method: 'POST',
    path: '/v1/intents/:id/match',
    summary: 'Say which transaction a parked intent was',
    roles: ['owner', 'operator'],
    body: { schema: matchSchema },
    replies: { 200: intentViewSchema },
    async handle({ c, services, caller, id, body }) {
      const intent = await reachIntent(services, caller, id);
      return c.json(intentView(await matchByHand(services, intent, body.txHash, caller)));
    },
  }),
];
