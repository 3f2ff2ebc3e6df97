import { replacePolicy } from '../../agents/agents.ts';
import { replayDraft } from '../../agents/replay.ts';
import { readPayeeNames } from '../../agents/allowances.ts';
import { policySchema } from '../../policy/schema.ts';
import { toPage } from '../../db/page.ts';
import { readPolicy } from '../../db/policies.ts';
import { assertReach, reachAgent } from '../../http/context.ts';
import { type Route, route } from '../route.ts';
import { pageOf, pageQuery } from '../../wire/pages.ts';
import {
  MAX_CHANGES_SHOWN,
  payeeViewSchema,
  policyChangeViewSchema,
  replayQuery,
  replayViewSchema,
} from '../../wire/policy.ts';
import { policyChangeRoutes, policyChangeView } from './policy-changes.ts';

export const POLICY_BODY_LIMIT = 2 * 1024 * 1024;

const etag = (version: number): Record<string, string> => ({ etag: `"${version}"` });

/** Undefined when any version will do. */
function versionsIn(ifMatch: string | undefined): string[] | undefined {
  if (ifMatch === undefined || ifMatch.trim() === '*') return undefined;
  return ifMatch.split(',').map((tag) => tag.trim().replace(/^(?:W\/)?"(.*)"$/, '$1'));
}

export const policyRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/v1/agents/:id/policy',
    summary: 'Read the policy; its ETag is its version',
    roles: ['owner'],
    replies: { 200: policySchema },
    async handle({ c, services, caller, id }) {
      const agent = await reachAgent(services, caller, id);
      return c.json(await readPolicy(services.db.sql, agent), 200, etag(agent.policyVersion));
    },
  }),
  route({
    method: 'PUT',
    path: '/v1/agents/:id/policy',
    summary:
      'Replace the policy, for queued and approved intents too; a change that loosens it may have to wait',
    roles: ['owner'],
    body: { schema: policySchema, code: 'invalid_policy', maxBytes: POLICY_BODY_LIMIT },
    headers: { 'If-Match': 'Replace it only if it is still at this version.' },
    replies: { 200: policySchema, 202: policyChangeViewSchema },
    async handle({ c, services, caller, id, body }) {
      await assertReach(services, caller, id);
      const versions = versionsIn(c.req.header('if-match'));
      const { agent, pending } = await replacePolicy(services, id, caller, body, versions);
      const headers = etag(agent.policyVersion);
      return pending ? c.json(policyChangeView(pending), 202, headers) : c.json(body, 200, headers);
    },
  }),
  ...policyChangeRoutes,
  route({
    method: 'POST',
    path: '/v1/agents/:id/policy/replay',
    summary: 'The past intents that a draft policy would decide otherwise than the policy in force',
    roles: ['owner'],
    body: { schema: policySchema, code: 'invalid_policy', maxBytes: POLICY_BODY_LIMIT },
    query: replayQuery,
    replies: { 200: replayViewSchema },
    async handle({ c, services, caller, id, body, query }) {
      const agent = await reachAgent(services, caller, id);
      const { changes, ...counts } = await replayDraft(services, agent, body, query.last);
      const data = changes
        .slice(-MAX_CHANGES_SHOWN)
        .toReversed()
        .map(({ past, inForce, would }) => ({
          id: past.id,
          intent: past.intent,
          status: past.status,
          createdAt: past.createdAt.toISOString(),
          was: { result: past.decision.result, rule: past.decision.rule },
          inForce,
          would,
        }));
      return c.json({ ...counts, changed: changes.length, data });
    },
  }),
  route({
    method: 'GET',
    path: '/v1/agents/:id/payees',
    summary: 'The names that the agent can pay, in the policy’s order',
    roles: ['agent', 'owner'],
    query: pageQuery,
    replies: { 200: pageOf(payeeViewSchema) },
    async handle({ c, services, caller, id, query }) {
      const named = await readPayeeNames(services, await reachAgent(services, caller, id), caller);
      return c.json(toPage(named.slice(query.cursor), query, () => (query.cursor ?? 0) + query.limit));
    },
  }),
];
