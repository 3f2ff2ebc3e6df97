import { handOut } from '../../agents/faucet.ts';
import { agentsCalled } from '../../agents/names.ts';
import { reachAgent } from '../../http/context.ts';
import { agentNameQuery, agentNameSchema, faucetRequestSchema, faucetViewSchema } from '../../wire/fleet.ts';
import { pageOf } from '../../wire/pages.ts';
import { type Route, route } from '../route.ts';

export const fleetRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/v1/agent-names',
    summary: 'The agents that a name stands for, of those that this credential reaches',
    roles: ['agent', 'approver', 'owner'],
    query: agentNameQuery,
    replies: { 200: pageOf(agentNameSchema) },
    handle: async ({ c, services, caller, query }) =>
      c.json({ data: await agentsCalled(services.db.sql, caller, query.name), nextCursor: null }),
  }),
  route({
    method: 'POST',
    path: '/v1/faucet',
    summary: 'On the sandbox, give agents practice USDC or EURC',
    roles: ['owner'],
    body: { schema: faucetRequestSchema },
    replies: { 200: faucetViewSchema },
    async handle({ c, services, caller, body: { agentIds, asset, amount } }) {
      const agents = await Promise.all([...new Set(agentIds)].map((id) => reachAgent(services, caller, id)));
      return c.json({ agentIds: await handOut(services, agents, asset, amount), asset, amount });
    },
  }),
];
