import { and, eq, isNull, ne } from 'drizzle-orm';
import { Refusal } from '../core/refusal.ts';
import type { EncryptionKey } from '../core/encryption.ts';
import type { Sql } from '../db/database.ts';
import { type Webhook, webhooks } from './tables.ts';
import type { Services } from '../pipeline/services.ts';

export interface Target {
  url: string;
  secret: string;
}

type Row = Pick<Webhook, 'id' | 'ownerId'>;
type Stored = Pick<Webhook, 'url' | 'secret' | 'keyId'>;

/** A value that is moved to another row, owner or column does not decrypt. */
const contextOf = ({ id, ownerId }: Row, column: keyof Target): string =>
  JSON.stringify(['webhooks', id, ownerId, column]);

export const encryptTarget = (key: EncryptionKey, row: Row, { url, secret }: Target): Stored => ({
  url: key.encrypt(url, contextOf(row, 'url')),
  secret: key.encrypt(secret, contextOf(row, 'secret')),
  keyId: key.id,
});

/** Gives null for a webhook whose key is not there, or whose row was altered. */
export async function targetReader({
  encryptionKey,
}: Services): Promise<(row: Row & Stored) => Target | null> {
  const key = await encryptionKey().catch(() => null);
  return (row) => {
    if (row.keyId === null) return { url: row.url, secret: row.secret };
    if (row.keyId !== key?.id) return null;
    try {
      return {
        url: key.decrypt(row.url, contextOf(row, 'url')),
        secret: key.decrypt(row.secret, contextOf(row, 'secret')),
      };
    } catch {
      return null;
    }
  };
}

/** Nothing is stored under a second key, or putting the first one back would lose it. */
export async function assertKeyInUse(db: Sql, key: EncryptionKey): Promise<void> {
  if ((await db.$count(webhooks, and(ne(webhooks.keyId, key.id), isNull(webhooks.removedAt)))) === 0) return;
  throw new Refusal(
    503,
    'encryption_key_wrong',
    `The stored webhooks were not encrypted with the key in ${key.place}. Put the right one back: ` +
      'their deliveries wait for it. If it is lost, delete every webhook and add it again.',
  );
}

/** Encrypts what 0.1.0 stored. A lost or wrong key fails the sweep, so that the alarm tells of the silence. */
export async function encryptWebhooks({ db, encryptionKey }: Services): Promise<void> {
  const inUse = await db.sql.$count(webhooks, isNull(webhooks.removedAt));
  const plain = await db.sql.select().from(webhooks).where(isNull(webhooks.keyId));
  if (inUse + plain.length === 0) return;
  const key = await encryptionKey();
  await assertKeyInUse(db.sql, key);
  for (const row of plain) {
    await db.sql
      .update(webhooks)
      .set(encryptTarget(key, row, row))
      .where(and(eq(webhooks.id, row.id), isNull(webhooks.keyId)));
  }
}
