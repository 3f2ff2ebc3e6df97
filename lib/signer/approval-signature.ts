import { createHash, createPublicKey, verify } from 'node:crypto';
import * as z from 'zod';
import { type ApprovalSignature, type PinnedApprovers, pinOf } from '../kinds/approval.ts';
import { verifySignature } from '../core/verify.ts';

const SEP_53_PREFIX = 'Stellar Signed Message:\n';
const FLAGS_OFFSET = 32;
const USER_PRESENT_AND_VERIFIED = 0b101;

const sha256 = (data: string | Buffer): Buffer => createHash('sha256').update(data).digest();
const bytes = (base64url: string): Buffer => Buffer.from(base64url, 'base64url');

const clientDataSchema = z.object({
  type: z.literal('webauthn.get'),
  challenge: z.string(),
  origin: z.url(),
  crossOrigin: z.literal(false).optional(),
});

// WebAuthn libraries want a COSE key and bring an attestation stack; the signer needs only this check.
function passkeySigned(
  message: string,
  assertion: Extract<ApprovalSignature, { type: 'passkey' }>,
  origin: string | undefined,
): boolean {
  const authenticatorData = bytes(assertion.authenticatorData);
  const clientData = clientDataSchema.parse(JSON.parse(bytes(assertion.clientDataJSON).toString()));
  const key = createPublicKey({ key: bytes(assertion.publicKey), format: 'der', type: 'spki' });
  const signed = Buffer.concat([authenticatorData, sha256(bytes(assertion.clientDataJSON))]);
  return (
    clientData.challenge === sha256(message).toString('base64url') &&
    (origin === undefined || clientData.origin === origin) &&
    authenticatorData.subarray(0, FLAGS_OFFSET).equals(sha256(new URL(clientData.origin).hostname)) &&
    (authenticatorData.readUInt8(FLAGS_OFFSET) & USER_PRESENT_AND_VERIFIED) === USER_PRESENT_AND_VERIFIED &&
    verify(key.asymmetricKeyType === 'ed25519' ? null : 'sha256', signed, key, bytes(assertion.signature))
  );
}

/** Whether the key that the signature names signed this message. Anything malformed is a no. */
export function isSignedBy(message: string, signature: ApprovalSignature, origin?: string): boolean {
  try {
    if (signature.type === 'passkey') return passkeySigned(message, signature, origin);
    return verifySignature(
      signature.publicKey,
      sha256(SEP_53_PREFIX + message),
      Buffer.from(signature.signature, 'base64'),
    );
  } catch {
    return false;
  }
}

/** The pinned people who validly signed this message. */
export function pinnedSigners(
  pinned: PinnedApprovers,
  message: string,
  signatures: readonly ApprovalSignature[],
): Set<string> {
  const people = new Set<string>();
  for (const signature of signatures) {
    const person = pinned.people.get(pinOf(signature));
    if (person !== undefined && isSignedBy(message, signature, pinned.origin)) people.add(person);
  }
  return people;
}
