import { linkAccount } from '../../custody/account-contract.ts';
import { reachAgent } from '../../http/context.ts';
import { readRegistryView } from '../../registry/view.ts';
import { type Route, route } from '../route.ts';
import { agentViewSchema } from '../../wire/agents.ts';
import { linkSchema, registryViewSchema } from '../../wire/contracts.ts';
import { agentView } from '../../agents/view.ts';

export const contractRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/v1/agents/:id/registry',
    summary: 'The agent’s registration and latest anchor, from the chain',
    roles: ['owner'],
    replies: { 200: registryViewSchema },
    handle: async ({ c, services, caller, id }) =>
      c.json(await readRegistryView(services, await reachAgent(services, caller, id))),
  }),
  route({
    method: 'PUT',
    path: '/v1/agents/:id/contract',
    summary: 'Give an agent whose signer is "contract" its account contract, once',
    roles: ['owner'],
    body: { schema: linkSchema },
    replies: { 200: agentViewSchema },
    handle: async ({ c, services, caller, id, body }) =>
      c.json(agentView(await linkAccount(services, await reachAgent(services, caller, id), caller, body))),
  }),
];
