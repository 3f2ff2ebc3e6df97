import * as z from 'zod';
import { accountIdSchema } from '../core/address.ts';
import { MAX_LENGTH } from '../core/patterns.ts';
import { idSchema, labelSchema } from '../core/text.ts';
import { time } from './time.ts';

export const OIDC_SUBJECT = /^[ -~]{1,255}$/;

const SIGN_IN_METHODS = ['key', 'oidc', 'wallet', 'passkey'] as const;
export type SignInMethod = (typeof SIGN_IN_METHODS)[number];

const MAX_AGENTS = 200;

export const newPersonSchema = z.strictObject({
  subject: labelSchema(MAX_LENGTH.subject).describe('Their name in votes and records.'),
  agentIds: z
    .array(idSchema)
    .min(1)
    .max(MAX_AGENTS)
    .transform((ids) => [...new Set(ids)]),
  oidcSubject: z.string().trim().regex(OIDC_SUBJECT, 'must be the "sub" of their tokens').optional(),
  wallet: z.string().trim().pipe(accountIdSchema).optional(),
});

export const personChangesSchema = newPersonSchema.pick({ agentIds: true });

const passkeyViewSchema = z.object({
  credentialId: z.string().describe('In base64url.'),
  publicKey: z.string().describe('SPKI, in base64url.'),
  rpId: z.string(),
  pin: z.string().describe('The public key as the signer’s settings take it.'),
  createdAt: time,
});
export type PasskeyView = z.output<typeof passkeyViewSchema>;

export const personViewSchema = z.object({
  id: z.string(),
  subject: z.string(),
  agentIds: z.array(z.string()),
  oidcSubject: z.string().nullable(),
  wallet: z.string().nullable(),
  passkeys: z.array(passkeyViewSchema),
  invitationExpiresAt: time.nullable().describe('Null when no invitation is unused.'),
  createdAt: time,
});
export type PersonView = z.output<typeof personViewSchema>;

export const invitationLinkSchema = z.object({
  url: z.string().describe('Shown this once. It works once.'),
  expiresAt: time,
});
export type InvitationLink = z.output<typeof invitationLinkSchema>;

export const sessionViewSchema = z.object({
  id: z.string(),
  role: z.enum(['approver', 'auditor', 'owner', 'operator']),
  subject: z.string(),
  method: z.enum(SIGN_IN_METHODS),
  door: z.enum(['dashboard', 'api']),
  createdAt: time,
  expiresAt: time,
});
export type SessionView = z.output<typeof sessionViewSchema>;

export const addedPersonSchema = personViewSchema.extend({ invitation: invitationLinkSchema.nullable() });
