import { issueKey, listKeys, reachKey, revokeKey, rotateKey } from '../../identity/keys.ts';
import { mapPage } from '../../db/page.ts';
import { assertReach, ownerIdOf } from '../../http/context.ts';
import { type Route, route } from '../route.ts';
import { keyView } from '../views.ts';
import { pageOf, pageQuery } from '../../wire/pages.ts';
import {
  identitySchema,
  issuedKeySchema,
  keyViewSchema,
  newKeySchema,
  revocationSchema,
  rotatedSchema,
  rotationSchema,
} from '../../wire/keys.ts';

const WANTS_REPLY = /(?:^|[,;\s])return\s*=\s*"?representation/i;

export const keyRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/v1/me',
    summary: 'Who this credential is',
    roles: ['agent', 'approver', 'owner', 'operator'],
    replies: { 200: identitySchema },
    async handle({ c, services, caller: { role, subject, ownerId, agentIds } }) {
      return c.json({ role, subject, ownerId, agentIds, network: services.config.networkPassphrase });
    },
  }),
  route({
    method: 'POST',
    path: '/v1/keys',
    creates: true,
    summary: 'Issue a key for an agent, an approver or an auditor',
    roles: ['owner'],
    body: { schema: newKeySchema },
    replies: { 201: issuedKeySchema },
    async handle({ c, services, caller, body }) {
      for (const agentId of body.agentIds) await assertReach(services, caller, agentId);
      const { key, apiKey } = await issueKey(services, caller, { ...body, ownerId: ownerIdOf(caller) });
      return c.json({ ...keyView(key), apiKey }, 201);
    },
  }),
  route({
    method: 'GET',
    path: '/v1/keys',
    summary: 'List the keys that have not been revoked',
    roles: ['owner'],
    query: pageQuery,
    replies: { 200: pageOf(keyViewSchema) },
    handle: async ({ c, services, caller, query }) =>
      c.json(mapPage(await listKeys(services.db.sql, ownerIdOf(caller), query), keyView)),
  }),
  route({
    method: 'POST',
    path: '/v1/keys/:id/rotate',
    summary: 'Replace a key, keeping its id, its subject and its work',
    roles: ['owner'],
    body: { schema: rotationSchema },
    replies: { 200: rotatedSchema },
    creates: true,
    async handle({ c, services, caller, id, body }) {
      const { key, apiKey, oldKeyExpiresAt } = await rotateKey(
        services,
        caller,
        await reachKey(services, caller, id),
        body,
      );
      return c.json({ ...keyView(key), apiKey, oldKeyExpiresAt: oldKeyExpiresAt.toISOString() });
    },
  }),
  route({
    method: 'DELETE',
    path: '/v1/keys/:id',
    summary: 'Revoke a key, with its waiting intents, its schedules and its votes',
    roles: ['owner'],
    headers: { Prefer: '"return=representation" answers 200, with what was cancelled.' },
    replies: { 200: revocationSchema, 204: null },
    async handle({ c, services, caller, id }) {
      const revocation = await revokeKey(services, caller, await reachKey(services, caller, id));
      return WANTS_REPLY.test(c.req.header('prefer') ?? '') ? c.json(revocation) : c.body(null, 204);
    },
  }),
];
