import * as z from 'zod';
import { MAX_LENGTH } from '../core/patterns.ts';
import { idSchema, labelSchema } from '../core/text.ts';
import { time } from './time.ts';

export const KEY_ROLES = ['agent', 'approver', 'auditor'] as const;

export const keyViewSchema = z.object({
  id: z.string(),
  role: z.enum(KEY_ROLES),
  subject: z.string(),
  agentIds: z.array(z.string()),
  expiresAt: time.nullable(),
  createdAt: time,
});
export type KeyView = z.output<typeof keyViewSchema>;

const MAX_AGENTS_PER_KEY = 200;
const DEFAULT_GRACE_SECONDS = 3600;
const MAX_GRACE_SECONDS = 30 * 86_400;

const expirySchema = z.iso
  .datetime({ offset: true })
  .transform((text) => new Date(text))
  .refine((date) => date.getTime() > Date.now() && date.getUTCFullYear() < 10_000, 'must be in the future');

export const newKeySchema = z
  .strictObject({
    role: z.enum(KEY_ROLES),
    subject: labelSchema(MAX_LENGTH.subject).describe('Who holds it. A quorum counts different subjects.'),
    agentIds: z
      .array(idSchema)
      .max(MAX_AGENTS_PER_KEY)
      .transform((ids) => [...new Set(ids)])
      .default([])
      .describe('One for an agent, one or more for an approver, and none for an auditor.'),
    expiresAt: expirySchema.optional(),
  })
  .refine(({ role, agentIds }) => role !== 'agent' || agentIds.length === 1, {
    path: ['agentIds'],
    error: 'an agent’s key is for exactly one agent',
  })
  .refine(({ role, agentIds }) => role !== 'approver' || agentIds.length > 0, {
    path: ['agentIds'],
    error: 'an approver’s key is for one agent or more',
  })
  .refine(({ role, agentIds }) => role !== 'auditor' || agentIds.length === 0, {
    path: ['agentIds'],
    error: 'leave it out: an auditor reads all of your agents',
  });

export const rotationSchema = z.strictObject({
  graceSeconds: z
    .int()
    .min(0)
    .max(MAX_GRACE_SECONDS)
    .default(DEFAULT_GRACE_SECONDS)
    .describe('How long the old key goes on working.'),
  expiresAt: expirySchema.optional().describe('For the new key. The default is the old one’s.'),
});
export type RotationInput = z.input<typeof rotationSchema>;

export const issuedKeySchema = keyViewSchema.extend({ apiKey: z.string().describe('Shown this once.') });

export const rotatedSchema = issuedKeySchema.extend({ oldKeyExpiresAt: time });
export type RotatedView = z.output<typeof rotatedSchema>;

export const revocationSchema = z.object({
  cancelledIntents: z.array(z.string()),
  cancelledSchedules: z.array(z.string()),
  withdrawnVotes: z.array(z.string()).describe('The approvals that have lost its vote.'),
  unfinishedIntents: z
    .int()
    .describe('Those with a live envelope, which may land, and any that are yet to be cancelled.'),
});
export type RevocationView = z.output<typeof revocationSchema>;

export const identitySchema = z.object({
  role: z.enum(['agent', 'approver', 'auditor', 'owner', 'operator']),
  subject: z.string(),
  ownerId: z.string().nullable(),
  agentIds: z.array(z.string()).nullable(),
  network: z.string().describe('The network’s passphrase.'),
});
export type Identity = z.output<typeof identitySchema>;
