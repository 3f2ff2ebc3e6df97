import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import { Refusal } from './refusal.ts';
import { describeError, type Logger } from './log.ts';

const CIPHER = 'aes-256-gcm';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const KEY_TEXT = /^[!-~]{32,}$/;

/** Kept outside the database, so that a backup holds no usable secret. No payment needs it. */
export interface EncryptionKey {
  /** Tells keys apart, and reveals nothing of one. */
  id: string;
  /** Where it is kept, in words for an error. */
  place: string;
  /** 32 bytes that differ for each purpose. */
  derive(purpose: string): Buffer;
  encrypt(text: string, context: string): string;
  /** Throws unless this key made it for the same context. */
  decrypt(encrypted: string, context: string): string;
}

function keyFrom(secret: string, place: string): EncryptionKey {
  if (!KEY_TEXT.test(secret)) throw new Error('It must be at least 32 ASCII characters, with no space.');
  const derive = (purpose: string): Buffer =>
    Buffer.from(hkdfSync('sha256', secret, 'purser/1', purpose, 32));
  const key = derive('encryption');
  return {
    id: derive('id').toString('hex', 0, 8),
    place,
    derive,
    encrypt(text, context) {
      const nonce = randomBytes(NONCE_BYTES);
      const cipher = createCipheriv(CIPHER, key, nonce).setAAD(Buffer.from(context));
      const body = Buffer.concat([cipher.update(text), cipher.final()]);
      return Buffer.concat([nonce, body, cipher.getAuthTag()]).toString('base64');
    },
    decrypt(encrypted, context) {
      const bytes = Buffer.from(encrypted, 'base64');
      const decipher = createDecipheriv(CIPHER, key, bytes.subarray(0, NONCE_BYTES), {
        authTagLength: TAG_BYTES,
      });
      decipher.setAAD(Buffer.from(context)).setAuthTag(bytes.subarray(-TAG_BYTES));
      const body = bytes.subarray(NONCE_BYTES, -TAG_BYTES);
      return Buffer.concat([decipher.update(body), decipher.final()]).toString();
    },
  };
}

/** Only the log says why it failed: a stranger who asks to sign in gets the refusal too. */
export async function loadEncryptionKey(
  place: string,
  read: () => Promise<string>,
  log: Logger,
): Promise<EncryptionKey> {
  try {
    return keyFrom((await read()).trim(), place);
  } catch (error) {
    log.error('encryption_key_unreadable', { error: describeError(error) });
    const detail = `The encryption key in ${place} cannot be read. Purser’s log says why.`;
    throw new Refusal(503, 'encryption_key_unreadable', detail);
  }
}
