import { createPublicKey, verify } from 'node:crypto';
import { StrKey } from '#strkey';

/** With `node:crypto`, which verifies over ten times as fast as the SDK. */
export function verifySignature(accountId: string, message: Uint8Array, signature: Uint8Array): boolean {
  const x = Buffer.from(StrKey.decodeEd25519PublicKey(accountId)).toString('base64url');
  const key = createPublicKey({ format: 'jwk', key: { kty: 'OKP', crv: 'Ed25519', x } });
  return verify(null, message, key, signature);
}
