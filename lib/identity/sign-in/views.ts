import type { StoredPerson } from '../people.ts';
import type { StoredPasskey } from '../../db/schema/people.ts';
import type { PasskeyView, PersonView, SessionView } from '../../wire/people.ts';
import type { StoredSession } from '../tables.ts';

export const passkeyView = ({ credentialId, publicKey, rpId, createdAt }: StoredPasskey): PasskeyView => ({
  credentialId,
  publicKey,
  rpId,
  pin: `passkey:${publicKey}`,
  createdAt: createdAt.toISOString(),
});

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
