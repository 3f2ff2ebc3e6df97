import { and, desc, eq, isNull } from 'drizzle-orm';
import * as z from 'zod';
import { MAX_LENGTH } from '../../core/patterns.ts';
import { notFound } from '../../core/refusal.ts';
import { idSchema, labelSchema } from '../../core/text.ts';
import { issueKey, revokeKey, rotateKey } from '../../identity/keys.ts';
import type { Services } from '../../pipeline/services.ts';
import { before, mapPage, toPage } from '../../db/page.ts';
import { type ApiKey, apiKeys } from '../../db/schema/keys.ts';
import { assertReach, ownerIdOf, type RequestContext } from '../../http/context.ts';
import { pageOf, pageQuery, type Route, route } from '../route.ts';
import { keyView, keyViewSchema } from '../views.ts';

const MAX_AGENTS_PER_KEY = 200;
const DEFAULT_GRACE_SECONDS = 3600;
const MAX_GRACE_SECONDS = 30 * 86_400;
const WANTS_REPLY = /(?:^|[,;\s])return\s*=\s*"?representation/i;

const expirySchema = z.iso
  .datetime({ offset: true })
  .transform((text) => new Date(text))
  .refine((date) => date.getTime() > Date.now() && date.getUTCFullYear() < 10_000, 'must be in the future');

const newKeySchema = z
  .strictObject({
    role: z.enum(['agent', 'approver']),
    subject: labelSchema(MAX_LENGTH.subject).describe('Who holds it. A quorum counts different subjects.'),
    agentIds: z
      .array(idSchema)
      .min(1)
      .max(MAX_AGENTS_PER_KEY)
      .transform((ids) => [...new Set(ids)]),
    expiresAt: expirySchema.optional(),
  })
  .refine(({ role, agentIds }) => role !== 'agent' || agentIds.length === 1, {
    path: ['agentIds'],
    error: 'an agent’s key is for exactly one agent',
  });

const rotationSchema = z.strictObject({
  graceSeconds: z
    .int()
    .min(0)
    .max(MAX_GRACE_SECONDS)
    .default(DEFAULT_GRACE_SECONDS)
    .describe('How long the old key goes on working.'),
  expiresAt: expirySchema.optional().describe('For the new key. The default is the old one’s.'),
});
export type RotationInput = z.input<typeof rotationSchema>;

const rotatedSchema = keyViewSchema.extend({
  apiKey: z.string().describe('Shown this once.'),
  oldKeyExpiresAt: z.iso.datetime(),
});
export type RotatedView = z.output<typeof rotatedSchema>;

const revocationSchema = z.object({
  cancelledIntents: z.array(z.string()),
  cancelledSchedules: z.array(z.string()),
  withdrawnVotes: z.array(z.string()).describe('The approvals that have lost its vote.'),
  unfinishedIntents: z
    .int()
    .describe('Those with a live envelope, which may land, and any that are yet to be cancelled.'),
});
export type RevocationView = z.output<typeof revocationSchema>;

async function reachKey({ db }: Services, caller: RequestContext, id: string): Promise<ApiKey> {
  const [key] = await db.sql
    .select()
    .from(apiKeys)
    .where(and(eq(apiKeys.id, id), eq(apiKeys.ownerId, ownerIdOf(caller))));
  if (!key) throw notFound('key');
  return key;
}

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
