import { sha256 } from '../../core/hash.ts';
import type { SignInMethod } from '../../wire/people.ts';

/** What a caller has proved. It says nothing about what they may do. */
export interface Proof {
  method: SignInMethod;
  identity: string;
  /** Which of the owners that have named a wallet or an OIDC subject. */
  ownerId?: string | null | undefined;
}

/** Keys are compared by their hashes, so the time that a look-up takes tells nothing about them. */
export const keyProof = (key: string): Proof => ({ method: 'key', identity: sha256(key) });

/** A subject means something only at its issuer. */
export const oidcProof = (issuer: string, subject: string): Proof => ({
  method: 'oidc',
  identity: `${issuer} ${subject}`,
});
