import * as z from 'zod';
import type { StoredPerson } from '../people.ts';
import { SIGN_IN_METHODS, type StoredPasskey, type StoredSession } from '../../db/schema/people.ts';

export const passkeyViewSchema = z.object({
  credentialId: z.string().describe('In base64url.'),
  publicKey: z.string().describe('SPKI, in base64url.'),
  rpId: z.string(),
  pin: z.string().describe('The public key as the signer’s settings take it.'),
  createdAt: z.iso.datetime(),
});
export type PasskeyView = z.output<typeof passkeyViewSchema>;

export const passkeyView = ({ credentialId, publicKey, rpId, createdAt }: StoredPasskey): PasskeyView => ({
  credentialId,
  publicKey,
  rpId,
  pin: `passkey:${publicKey}`,
  createdAt: createdAt.toISOString(),
});

export const personViewSchema = z.object({
  id: z.string(),
  subject: z.string(),
  agentIds: z.array(z.string()),
  oidcSubject: z.string().nullable(),
  wallet: z.string().nullable(),
  passkeys: z.array(passkeyViewSchema),
  invitationExpiresAt: z.iso.datetime().nullable().describe('Null when no invitation is unused.'),
  createdAt: z.iso.datetime(),
});
export type PersonView = z.output<typeof personViewSchema>;

export const personView = ({ key, person }: StoredPerson, passkeys: StoredPasskey[]): PersonView => ({
  id: key.id,
  subject: key.subject,
  agentIds: key.agentIds,
  oidcSubject: person.oidcSubject,
  wallet: person.wallet,
  passkeys: passkeys.map(passkeyView),
  invitationExpiresAt: person.invitationExpiresAt?.toISOString() ?? null,
  createdAt: key.createdAt.toISOString(),
});

export const invitationLinkSchema = z.object({
  url: z.string().describe('Shown this once. It works once.'),
  expiresAt: z.iso.datetime(),
});
export type InvitationLink = z.output<typeof invitationLinkSchema>;

export const sessionViewSchema = z.object({
  id: z.string(),
  role: z.enum(['approver', 'owner', 'operator']),
  subject: z.string(),
  method: z.enum(SIGN_IN_METHODS),
  door: z.enum(['dashboard', 'api']),
  createdAt: z.iso.datetime(),
  expiresAt: z.iso.datetime(),
});
export type SessionView = z.output<typeof sessionViewSchema>;

export const sessionView = ({
  id,
  role,
  subject,
  method,
  door,
  createdAt,
  expiresAt,
}: StoredSession): SessionView => ({
  id,
  role,
  subject,
  method,
  door,
  createdAt: createdAt.toISOString(),
  expiresAt: expiresAt.toISOString(),
});
