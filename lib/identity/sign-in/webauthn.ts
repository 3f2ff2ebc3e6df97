import { createPublicKey, type JsonWebKey } from 'node:crypto';
import {
  type AuthenticationResponseJSON,
  type RegistrationResponseJSON,
  verifyAuthenticationResponse,
  verifyRegistrationResponse,
} from '@simplewebauthn/server';
import { isoCBOR } from '@simplewebauthn/server/helpers';
import type { StoredPasskey } from '../../db/schema/people.ts';

// Loaded on first use. Each function throws if anything about the credential is wrong.

type ChallengeCheck = (challenge: string) => Promise<boolean>;

export type NewPasskey = Omit<StoredPasskey, 'personId' | 'createdAt'>;

/** By COSE's algorithm, key type and curve. The signer verifies these two and no others. */
const CURVES: Record<string, JsonWebKey> = {
  '-7,2,1': { kty: 'EC', crv: 'P-256' },
  '-8,1,6': { kty: 'OKP', crv: 'Ed25519' },
};

const base64url = (bytes: Uint8Array): string => Buffer.from(bytes).toString('base64url');

function toSpki(coseKey: Uint8Array<ArrayBuffer>): string {
  const fields = isoCBOR.decodeFirst<Map<number, number | Uint8Array>>(coseKey);
  const curve = CURVES[[3, 1, -1].map((label) => fields.get(label)).join()];
  if (!curve) throw new Error('The key is neither ES256 nor Ed25519.');
  const [x, y] = [fields.get(-2), fields.get(-3)].map((part) =>
    part instanceof Uint8Array ? base64url(part) : undefined,
  );
  return base64url(
    createPublicKey({ format: 'jwk', key: { ...curve, x, y } }).export({ format: 'der', type: 'spki' }),
  );
}

/** An attestation is dropped unread: checking one would fetch revocation lists from addresses that it names. */
function withoutAttestation(credential: RegistrationResponseJSON): RegistrationResponseJSON {
  const given = isoCBOR.decodeFirst<Map<string, Uint8Array>>(
    new Uint8Array(Buffer.from(credential.response.attestationObject, 'base64url')),
  );
  const bare = new Map<string, string | Map<string, string> | Uint8Array | undefined>([
    ['fmt', 'none'],
    ['attStmt', new Map()],
    ['authData', given.get('authData')],
  ]);
  return {
    ...credential,
    response: { ...credential.response, attestationObject: base64url(isoCBOR.encode(bare)) },
  };
}

export async function verifyEnrolment(
  site: URL,
  response: unknown,
  expectedChallenge: ChallengeCheck,
): Promise<NewPasskey> {
  const { registrationInfo } = await verifyRegistrationResponse({
    response: withoutAttestation(response as RegistrationResponseJSON),
    expectedChallenge,
    expectedOrigin: site.origin,
    expectedRPID: site.hostname,
    requireUserVerification: true,
  });
  if (!registrationInfo) throw new Error('The credential was not verified.');
  const { id, publicKey, counter } = registrationInfo.credential;
  return {
    credentialId: id,
    rpId: site.hostname,
    coseKey: base64url(publicKey),
    publicKey: toSpki(publicKey),
    counter,
  };
}

/** Resolves to the authenticator's new counter. */
export async function verifyAssertion(
  site: URL,
  response: unknown,
  expectedChallenge: ChallengeCheck,
  { credentialId, coseKey, counter, rpId }: StoredPasskey,
): Promise<number> {
  const { verified, authenticationInfo } = await verifyAuthenticationResponse({
    response: response as AuthenticationResponseJSON,
    expectedChallenge,
    expectedOrigin: site.origin,
    expectedRPID: rpId,
    requireUserVerification: true,
    credential: { id: credentialId, publicKey: new Uint8Array(Buffer.from(coseKey, 'base64url')), counter },
  });
  if (!verified) throw new Error('The signature is wrong.');
  return authenticationInfo.newCounter;
}
