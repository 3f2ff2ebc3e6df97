import { readTopUp, removeTopUp, setTopUp } from '../../agents/top-ups/top-ups.ts';
import { notFound } from '../../core/refusal.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { assertReach, reachAgent } from '../../http/context.ts';
import type { Services } from '../../pipeline/services.ts';
import { topUpSchema, type TopUpView, topUpViewSchema } from '../../wire/top-ups.ts';
import { type Route, route } from '../route.ts';

async function viewOf({ db }: Services, agent: Agent): Promise<TopUpView> {
  const view = await readTopUp(db.sql, agent);
  if (!view) throw notFound('top-up');
  return view;
}

const ofAgent = { path: '/v1/agents/:id/top-up', roles: ['owner'] } as const;

export const topUpRoutes: Route[] = [
  route({
    ...ofAgent,
    method: 'PUT',
    summary: 'Say when the agent’s balance is low, and which other agent then tops it up',
    body: { schema: topUpSchema },
    replies: { 200: topUpViewSchema },
    async handle({ c, services, caller, id, body }) {
      const agent = await reachAgent(services, caller, id);
      if (body.from !== undefined) await assertReach(services, caller, body.from);
      await setTopUp(services, id, caller, body);
      return c.json(await viewOf(services, agent));
    },
  }),
  route({
    ...ofAgent,
    method: 'GET',
    summary: 'Read the agent’s top-up, and what keeps it from paying',
    replies: { 200: topUpViewSchema },
    handle: async ({ c, services, caller, id }) =>
      c.json(await viewOf(services, await reachAgent(services, caller, id))),
  }),
  route({
    ...ofAgent,
    method: 'DELETE',
    summary: 'Remove the agent’s top-up, and cancel a payment of it that still waits',
    replies: { 204: null },
    async handle({ c, services, caller, id }) {
      await assertReach(services, caller, id);
      await removeTopUp(services, id, caller);
      return c.body(null, 204);
    },
  }),
];
