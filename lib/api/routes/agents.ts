import * as z from 'zod';
import { accountIdSchema } from '../../core/address.ts';
import { Refusal } from '../../core/refusal.ts';
import { INTENT_TYPES } from '../../kinds/schema.ts';
import { nameSchema } from '../../core/text.ts';
import { personaSchema } from '../../model/guard/configuration.ts';
import { createAgent, updateAgent } from '../../agents/agents.ts';
import { createOnce } from '../../pipeline/create-once.ts';
import { policySchema } from '../../policy/schema.ts';
import { activityRecordSchema } from '../../db/chain.ts';
import { listActivity, listAgents } from '../../db/lists.ts';
import { mapPage } from '../../db/page.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { assertReach, ownerIdOf, reachAgent } from '../../http/context.ts';
import { balanceViewSchema, budgetViewSchema, readBalances, readBudget } from '../../custody/funds.ts';
import { awaitAgent } from '../../pipeline/wait.ts';
import { IDEMPOTENCY_KEY } from '../headers.ts';
import { attemptOf } from '../once.ts';
import { pageOf, pageQuery, type Route, route } from '../route.ts';
import { agentView, agentViewSchema } from '../views.ts';
import { POLICY_BODY_LIMIT } from './policy.ts';

/** Long enough for a key and one ledger of friendbot's, so that most agents can pay as soon as they are made. */
const PROVISIONING_WAIT_SECONDS = 10;

const capabilitiesSchema = z.array(z.enum(INTENT_TYPES)).max(INTENT_TYPES.length);

const newAgentSchema = z
  .strictObject({
    name: nameSchema,
    persona: personaSchema.optional(),
    capabilities: capabilitiesSchema.default([...INTENT_TYPES]),
    policy: policySchema.prefault({}),
    signer: z.enum(['managed', 'testnet', 'wallet', 'hardware', 'contract']).default('managed'),
    stellarAddress: accountIdSchema.optional().describe('For a wallet or a hardware device: its account.'),
  })
  .refine(
    ({ signer, stellarAddress }) =>
      (signer === 'wallet' || signer === 'hardware') === (stellarAddress !== undefined),
    {
      path: ['stellarAddress'],
      error: 'must be given when signer is "wallet" or "hardware", and only then',
    },
  );

const agentChangesSchema = z.strictObject({
  name: nameSchema.optional(),
  persona: personaSchema.nullable().optional(),
  capabilities: capabilitiesSchema.optional(),
  status: z.enum(['active', 'paused', 'deactivated']).optional(),
});

export const agentRoutes: Route[] = [
  route({
    method: 'POST',
    path: '/v1/agents',
    summary: 'Create an agent, with its own account and its own API key',
    roles: ['owner'],
    body: { schema: newAgentSchema, maxBytes: POLICY_BODY_LIMIT },
    headers: IDEMPOTENCY_KEY,
    replies: { 201: agentViewSchema.extend({ apiKey: z.string().describe('Shown this once.') }) },
    async handle({ c, services, caller, body: { stellarAddress: address, ...body } }) {
      const { config } = services;
      // Not `creates`, since the wait that follows must not hold the transaction open.
      const { id, apiKey } = await createOnce(services, await attemptOf(c, caller), async (once) => {
        const made = await createAgent(once, caller, { ...body, address, ownerId: ownerIdOf(caller) });
        return { id: made.agent.id, apiKey: made.apiKey };
      });
      const isReady = (agent: Agent): boolean =>
        agent.standing !== 'active' || (config.hasFriendbot ? agent.funded : agent.address !== null);
      const agent = await awaitAgent(
        services,
        PROVISIONING_WAIT_SECONDS,
        await reachAgent(services, caller, id),
        isReady,
      );
      if (agent.provisioningError)
        throw new Refusal(409, agent.provisioningError.code, `signer: ${agent.provisioningError.message}`);
      return c.json({ ...agentView(agent), apiKey }, 201);
    },
  }),
  route({
    method: 'GET',
    path: '/v1/agents',
    summary: 'List agents',
    roles: ['owner'],
    query: pageQuery,
    replies: { 200: pageOf(agentViewSchema) },
    handle: async ({ c, services, caller, query }) =>
      c.json(mapPage(await listAgents(services.db.sql, caller, query), agentView)),
  }),
  route({
    method: 'GET',
    path: '/v1/agents/:id',
    summary: 'Read an agent',
    roles: ['owner'],
    replies: { 200: agentViewSchema },
    handle: async ({ c, services, caller, id }) => c.json(agentView(await reachAgent(services, caller, id))),
  }),
  route({
    method: 'PATCH',
    path: '/v1/agents/:id',
    summary: 'Rename, narrow, pause, resume or deactivate an agent',
    roles: ['owner', 'approver'],
    body: { schema: agentChangesSchema },
    replies: { 200: agentViewSchema },
    async handle({ c, services, caller, id, body }) {
      await assertReach(services, caller, id);
      if (caller.role === 'approver' && (body.status !== 'paused' || Object.keys(body).length > 1)) {
        throw new Refusal(403, 'forbidden', 'An approver may only pause an agent.');
      }
      return c.json(agentView(await updateAgent(services, id, caller, body)));
    },
  }),
  route({
    method: 'GET',
    path: '/v1/agents/:id/budget',
    summary: 'What is spent, held and left today',
    roles: ['agent', 'owner'],
    replies: { 200: budgetViewSchema },
    handle: async ({ c, services, caller, id }) =>
      c.json(await readBudget(services, await reachAgent(services, caller, id))),
  }),
  route({
    method: 'GET',
    path: '/v1/agents/:id/balances',
    summary: 'Balances, from the ledger',
    roles: ['agent', 'owner'],
    replies: { 200: pageOf(balanceViewSchema) },
    async handle({ c, services, caller, id }) {
      return c.json({
        data: await readBalances(services, await reachAgent(services, caller, id)),
        nextCursor: null,
      });
    },
  }),
  route({
    method: 'GET',
    path: '/v1/agents/:id/activity',
    summary: 'The agent’s hash-chained activity',
    roles: ['owner'],
    query: pageQuery,
    replies: { 200: pageOf(activityRecordSchema) },
    async handle({ c, services, caller, id, query }) {
      await assertReach(services, caller, id);
      return c.json(await listActivity(services.db.sql, id, query));
    },
  }),
];
