import { sha256 } from '../../core/hash.ts';
import type { AccessSettings } from '../../hosts/settings/access.ts';
import type { MappedOwner } from '../../hosts/settings/sign-in.ts';
import type { Database } from '../../db/database.ts';
import { findValidKey } from '../../db/keys.ts';
import type { SignInMethod } from '../../db/schema/people.ts';
import type { RequestContext } from '../../http/context.ts';
import { approverOf } from './approvers.ts';

/** What a caller has proved. It says nothing about what they may do. */
export interface Proof {
  method: SignInMethod;
  identity: string;
  /** Which of the owners that have named a wallet or an OIDC subject. */
  ownerId?: string | null | undefined;
}

/** Null when the settings and the database give the identity no role. */
export type Identify = (proof: Proof) => Promise<RequestContext | null>;

type Grant = Omit<RequestContext, 'credentialId'>;

/** Keys are compared by their hashes, so the time that a look-up takes tells nothing about them. */
export const keyProof = (key: string): Proof => ({ method: 'key', identity: sha256(key) });

/** A subject means something only at its issuer. */
export const oidcProof = (issuer: string, subject: string): Proof => ({
  method: 'oidc',
  identity: `${issuer} ${subject}`,
});

const nameOf = ({ method, identity }: Proof): string => `${method}:${identity}`;

function configuredGrants(access: AccessSettings): Map<string, Grant> {
  const grants = new Map<string, Grant>();
  const addOwner = (proof: Proof, { ownerId, subject }: Omit<MappedOwner, 'identity'>): void => {
    grants.set(nameOf(proof), { role: 'owner', ownerId, subject, keyId: null, agentIds: null });
  };
  for (const owner of access.ownerKeys) addOwner(keyProof(owner.key), owner);
  for (const owner of access.oidcOwners)
    addOwner(oidcProof(access.oidc?.issuer ?? '', owner.identity), owner);
  for (const owner of access.walletOwners) addOwner({ method: 'wallet', identity: owner.identity }, owner);
  for (const operatorKey of access.operatorKeys) {
    const operator = { role: 'operator', ownerId: null, subject: 'operator' } as const;
    grants.set(nameOf(keyProof(operatorKey)), { ...operator, keyId: null, agentIds: null });
  }
  return grants;
}

export function createIdentify({ sql }: Database, access: AccessSettings): Identify {
  const configured = configuredGrants(access);

  async function storedGrant(proof: Proof): Promise<Grant | undefined> {
    if (proof.method === 'oidc' && !proof.identity.startsWith(`${access.oidc?.issuer} `)) return undefined;
    const key =
      proof.method === 'key' ? await findValidKey(sql, proof.identity) : (await approverOf(sql, proof))?.key;
    if (!key) return undefined;
    return {
      role: key.role,
      ownerId: key.ownerId,
      subject: key.subject,
      agentIds: key.agentIds,
      keyId: key.id,
    };
  }

  return async (proof) => {
    const credentialId = nameOf(proof);
    const grant = configured.get(credentialId) ?? (await storedGrant(proof));
    return grant ? { ...grant, credentialId } : null;
  };
}
