import * as z from 'zod';
import { contractIdSchema } from '../../core/address.ts';
import { hashSchema } from '../../core/text.ts';
import { linkAccount } from '../../custody/account-contract.ts';
import { reachAgent } from '../../http/context.ts';
import { readRegistryView, registryViewSchema } from '../../registry/view.ts';
import { type Route, route } from '../route.ts';
import { agentView, agentViewSchema } from '../views.ts';

const linkSchema = z.strictObject({
  contractAddress: contractIdSchema,
  wasmHash: hashSchema.optional().describe('The SHA-256 of the Wasm that the contract must run.'),
});
export type LinkInput = z.input<typeof linkSchema>;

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
