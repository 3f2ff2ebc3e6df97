import { Refusal } from '../../core/refusal.ts';
import { createAgent, updateAgent } from '../../agents/agents.ts';
import { awaitTrustlines } from '../../agents/trustlines/trustlines.ts';
import { createOnce } from '../../pipeline/create-once.ts';
import { listActivity, listAgents } from '../../db/lists.ts';
import { mapPage } from '../../db/page.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { assertReach, ownerIdOf, reachAgent } from '../../http/context.ts';
import { readBudget } from '../../agents/allowances.ts';
import { readBalances } from '../../custody/funds.ts';
import { awaitAgent } from '../../pipeline/wait.ts';
import { IDEMPOTENCY_KEY } from '../headers.ts';
import { attemptOf } from '../once.ts';
import { type Route, route } from '../route.ts';
import { pageOf, pageQuery } from '../../wire/pages.ts';
import { activityRecordSchema } from '../../wire/activity.ts';
import {
  agentChangesSchema,
  agentQuery,
  agentViewSchema,
  createdAgentSchema,
  newAgentSchema,
} from '../../wire/agents.ts';
import { balanceViewSchema, budgetViewSchema } from '../../wire/funds.ts';
import { agentView } from '../../agents/view.ts';
import { POLICY_BODY_LIMIT } from './policy.ts';
import { assertCanFund } from '../../agents/sponsored.ts';
import { addressOf } from '../../db/agents.ts';

/** Long enough for a key and one ledger of friendbot's, so that most agents can pay as soon as they are made. */
const PROVISIONING_WAIT_SECONDS = 10;

/** A key, and a few ledgers of a public network. API Gateway waits 30 seconds. */
const SPONSORING_WAIT_SECONDS = 18;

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
      const funder =
        body.fundedBy === undefined ? undefined : await reachAgent(services, caller, body.fundedBy);
      // A repeat has its answer already, so a refusal waits until this is known not to be one.
      const vetted =
        funder &&
        (await assertCanFund(services, funder, body.policy).then(
          () => null,
          (error: unknown) => ({ error }),
        ));
      // Not `creates`, since the wait that follows must not hold the transaction open.
      const { id, apiKey } = await createOnce(services, await attemptOf(c, caller), async (once) => {
        if (vetted) throw vetted.error;
        const made = await createAgent(once, caller, {
          ...body,
          address,
          funderAddress: funder && addressOf(funder),
          ownerId: ownerIdOf(caller),
        });
        return { id: made.agent.id, apiKey: made.apiKey };
      });
      const isReady = (agent: Agent): boolean =>
        agent.standing !== 'active' ||
        (config.hasFriendbot || funder ? agent.funded : agent.address !== null);
      const agent = await awaitAgent(
        services,
        funder ? SPONSORING_WAIT_SECONDS : PROVISIONING_WAIT_SECONDS,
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
    query: agentQuery,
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
    summary: 'Rename, tag, narrow, pause, resume or deactivate an agent',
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
    summary: 'What is spent, held and left of each limit that binds the caller',
    roles: ['agent', 'owner'],
    replies: { 200: budgetViewSchema },
    handle: async ({ c, services, caller, id }) =>
      c.json(await readBudget(services, await reachAgent(services, caller, id), caller)),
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
