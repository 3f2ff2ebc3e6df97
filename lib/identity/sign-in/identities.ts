import type { Database } from '../../db/database.ts';
import { findValidKey } from '../../db/keys.ts';
import type { RequestContext } from '../../http/context.ts';
import type { AccessSettings, MappedOwner } from '../settings.ts';
import { approverOf } from './approvers.ts';
import { type Proof, keyProof, oidcProof } from './proof.ts';

/** Null when the settings and the database give the identity no role. */
export type Identify = (proof: Proof) => Promise<RequestContext | null>;

type Grant = Omit<RequestContext, 'credentialId'>;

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
      agentIds: key.role === 'auditor' ? null : key.agentIds,
      keyId: key.id,
      keyHash: proof.method === 'key' ? proof.identity : undefined,
    };
  }

  return async (proof) => {
    const credentialId = nameOf(proof);
    const grant = configured.get(credentialId) ?? (await storedGrant(proof));
    return grant ? { ...grant, credentialId } : null;
  };
}
