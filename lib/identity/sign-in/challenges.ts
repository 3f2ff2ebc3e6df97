import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import type { Services } from '../../pipeline/services.ts';
import { readChallengeRoot } from '../sessions.ts';

export const CHALLENGE_SECONDS = 600;

const EXPIRY_BYTES = 6;
const BODY_BYTES = EXPIRY_BYTES + 16;

/** Challenges are signed, not stored, so that asking for one writes nothing. */
export interface Challenges {
  /** 32 bytes that every process derives alike, and that differ for each purpose. */
  keyFor(purpose: string): Promise<Buffer>;
  issue(purpose: string): Promise<Buffer>;
  /** Whether `issue` made it for this purpose, and not too long ago. */
  isFresh(purpose: string, challenge: Buffer): Promise<boolean>;
}

export function createChallenges({ db, encryptionKey }: Services): Challenges {
  let root: string | undefined;
  async function keyFor(purpose: string): Promise<Buffer> {
    root ??= await readChallengeRoot(db.sql);
    // The root is in every backup, so alone it must sign nothing.
    const key = (await encryptionKey()).derive(`challenges/${root}`);
    return createHmac('sha256', key).update(purpose).digest();
  }
  async function seal(purpose: string, body: Buffer): Promise<Buffer> {
    return Buffer.concat([
      body,
      createHmac('sha256', await keyFor(purpose))
        .update(body)
        .digest(),
    ]);
  }
  return {
    keyFor,
    issue(purpose) {
      const body = randomBytes(BODY_BYTES);
      body.writeUIntBE(Date.now() + CHALLENGE_SECONDS * 1000, 0, EXPIRY_BYTES);
      return seal(purpose, body);
    },
    async isFresh(purpose, challenge) {
      const genuine = await seal(purpose, challenge.subarray(0, BODY_BYTES));
      if (genuine.length !== challenge.length || !timingSafeEqual(genuine, challenge)) return false;
      return challenge.readUIntBE(0, EXPIRY_BYTES) > Date.now();
    },
  };
}
