import { Refusal } from '../core/refusal.ts';
import type { LockedAgent } from './locked-agent.ts';
import { isRevoked } from '../db/keys.ts';
import type { Actor } from '../db/chain.ts';

export interface Caller extends Actor {
  /** Set for an issued key, whose revocation undoes what it has left waiting. */
  keyId: string | null;
  /** Which of that key's secrets was shown, where one was. */
  keyHash?: string | undefined;
}

export const keyRevoked = (): Refusal => new Refusal(401, 'unauthorized', 'This key has been revoked.');

/** A request may have been let in just before its key was revoked, so the key is checked again under the lock. */
export async function assertKeyStands(locked: LockedAgent, { keyId }: Caller): Promise<void> {
  if (keyId !== null && (await isRevoked(locked.tx, keyId))) throw keyRevoked();
}
