import { Refusal } from '../../core/refusal.ts';
import { createAgent, updateAgent } from '../../agents/agents.ts';
import { awaitTrustlines } from '../../agents/trustlines/trustlines.ts';
import { createOnce } from '../../pipeline/create-once.ts';
import { listActivity, listAgents } from '../../db/lists.ts';
import { mapPage } from '../../db/page.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { assertReach, ownerIdOf, reachAgent } from '../../http/context.ts';
import { readBalances, readBudget } from '../../custody/funds.ts';
import { awaitAgent } from '../../pipeline/wait.ts';
import { IDEMPOTENCY_KEY } from '../headers.ts';
import { attemptOf } from '../once.ts';
import { type Route, route } from '../route.ts';
import { pageOf, pageQuery } from '../../wire/pages.ts';
import { activityRecordSchema } from '../../wire/activity.ts';
import {
  agentChangesSchema,
  agentViewSchema,
  createdAgentSchema,
  newAgentSchema,
} from '../../wire/agents.ts';
import { balanceViewSchema, budgetViewSchema } from '../../wire/funds.ts';
import { agentView } from '../../agents/view.ts';
import { POLICY_BODY_LIMIT } from './policy.ts';

/** Long enough for a key and one ledger of friendbot's, so that most agents can pay as soon as they are made. */
const PROVISIONING_WAIT_SECONDS = 10;

export const agentRoutes: Route[] = [
  route({
    method: 'POST',
    path: '/v1/agents',
    summary: 'Create an agent, with its own account and its own API key',
    roles: ['owner'],
    body: { schema: newAgentSchema, maxBytes: POLICY_BODY_LIMIT },
    headers: IDEMPOTENCY_KEY,
    replies: { 201: createdAgentSchema },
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
      await awaitTrustlines(services, agent, PROVISIONING_WAIT_SECONDS);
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
