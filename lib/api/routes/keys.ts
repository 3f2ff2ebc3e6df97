import { and, desc, eq, isNull } from 'drizzle-orm';
import * as z from 'zod';
import { MAX_LENGTH } from '../../intent/patterns.ts';
import { notFound } from '../../intent/refusal.ts';
import { idSchema, labelSchema } from '../../intent/text.ts';
import { issueKey, revokeKey } from '../../pipeline/agents/keys.ts';
import { before, mapPage, toPage } from '../../store/page.ts';
import { apiKeys } from '../../store/schema/keys.ts';
import { assertReach, ownerIdOf } from '../context.ts';
import { pageOf, pageQuery, type Route, route } from '../route.ts';
import { keyView, keyViewSchema } from '../views.ts';

const MAX_AGENTS_PER_KEY = 200;

const newKeySchema = z
  .strictObject({
    role: z.enum(['agent', 'approver']),
    subject: labelSchema(MAX_LENGTH.subject).describe('Who holds it. A quorum counts different subjects.'),
    agentIds: z
      .array(idSchema)
      .min(1)
      .max(MAX_AGENTS_PER_KEY)
      .transform((ids) => [...new Set(ids)]),
    expiresAt: z.iso
      .datetime({ offset: true })
      .transform((text) => new Date(text))
      .refine(
        (date) => date.getTime() > Date.now() && date.getUTCFullYear() < 10_000,
        'must be in the future',
      )
      .optional(),
  })
  .refine(({ role, agentIds }) => role !== 'agent' || agentIds.length === 1, {
    path: ['agentIds'],
    error: 'an agent’s key is for exactly one agent',
  });

const identitySchema = z.object({
  role: z.enum(['agent', 'approver', 'owner', 'operator']),
  subject: z.string(),
  ownerId: z.string().nullable(),
  agentIds: z.array(z.string()).nullable(),
  network: z.string().describe('The network’s passphrase.'),
});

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
    summary: 'Issue a key for an agent or an approver',
    roles: ['owner'],
    body: { schema: newKeySchema },
    replies: { 201: keyViewSchema.extend({ apiKey: z.string().describe('Shown this once.') }) },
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
    async handle({ c, services, caller, query }) {
      const rows = await services.db.sql
        .select()
        .from(apiKeys)
        .where(
          and(
            eq(apiKeys.ownerId, ownerIdOf(caller)),
            isNull(apiKeys.revokedAt),
            before(apiKeys.serial, query),
          ),
        )
        .orderBy(desc(apiKeys.serial))
        .limit(query.limit + 1);
      return c.json(
        mapPage(
          toPage(rows, query, ({ serial }) => serial),
          keyView,
        ),
      );
    },
  }),
  route({
    method: 'DELETE',
    path: '/v1/keys/:id',
    summary: 'Revoke a key, with its waiting intents and its votes',
    roles: ['owner'],
    replies: { 204: null },
    async handle({ c, services, caller, id }) {
      const [key] = await services.db.sql
        .select()
        .from(apiKeys)
        .where(and(eq(apiKeys.id, id), eq(apiKeys.ownerId, ownerIdOf(caller))));
      if (!key) throw notFound('key');
      await revokeKey(services, caller, key);
      return c.body(null, 204);
    },
  }),
];
