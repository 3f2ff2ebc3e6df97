import { randomBytes } from 'node:crypto';
import { and, eq, gt, isNotNull, isNull, lte, or, sql } from 'drizzle-orm';
import { sha256 } from '../core/hash.ts';
import { API_KEY_PREFIX } from '../core/patterns.ts';
import { Refusal } from '../core/refusal.ts';
import { NOW, one, param, prepared, type Sql } from './database.ts';
import { type ApiKey, apiKeys, replacedKeys } from './schema/keys.ts';

export type NewKey = Omit<typeof apiKeys.$inferInsert, 'hash'>;

const newApiKey = (): string => API_KEY_PREFIX + randomBytes(32).toString('base64url');

/** The key itself is returned this once and stored nowhere. */
export async function insertKey(tx: Sql, key: NewKey): Promise<{ key: ApiKey; apiKey: string }> {
  const apiKey = newApiKey();
  const rows = await tx
    .insert(apiKeys)
    .values({ ...key, hash: sha256(apiKey) })
    .returning();
  return { key: one(rows), apiKey };
}

/** Gives the row a new key. The one that it had, and any before that, work no longer than `graceEndsAt`. */
export async function replaceKey(
  tx: Sql,
  { id, hash, expiresAt, rotatedAt }: ApiKey,
  graceEndsAt: Date,
): Promise<{ key: ApiKey; apiKey: string }> {
  const ofKey = eq(replacedKeys.keyId, id);
  await tx
    .update(replacedKeys)
    .set({ expiresAt: graceEndsAt })
    .where(and(ofKey, gt(replacedKeys.expiresAt, graceEndsAt)));
  await tx.insert(replacedKeys).values({ hash, keyId: id, expiresAt: graceEndsAt, rotatedAt });
  await tx.delete(replacedKeys).where(and(ofKey, lte(replacedKeys.expiresAt, NOW)));
  const apiKey = newApiKey();
  const rows = await tx
    .update(apiKeys)
    .set({ hash: sha256(apiKey), expiresAt, rotatedAt: NOW })
    .where(eq(apiKeys.id, id))
    .returning();
  return { key: one(rows), apiKey };
}

const selectValid = prepared('valid_key', (db) => {
  const { id, role, ownerId, subject, agentIds, hash, revokedAt, expiresAt } = apiKeys;
  const inGrace = db
    .select({ id: replacedKeys.keyId })
    .from(replacedKeys)
    .where(and(eq(replacedKeys.hash, param('hash')), gt(replacedKeys.expiresAt, NOW)));
  const given = or(eq(hash, param('hash')), sql`${id} = ${inGrace}`);
  return db
    .select({ id, role, ownerId, subject, agentIds })
    .from(apiKeys)
    .where(and(given, isNull(revokedAt), or(isNull(expiresAt), gt(expiresAt, NOW))));
});

export type ValidKey = Pick<ApiKey, 'id' | 'role' | 'ownerId' | 'subject' | 'agentIds'>;

export async function findValidKey(db: Sql, hash: string): Promise<ValidKey | undefined> {
  return (await selectValid(db).execute({ hash }))[0];
}

/** When a rotation made this secret, which may since have been replaced. Null for a key's first secret. */
export async function rotatedAtOf(db: Sql, hash: string): Promise<Date | null> {
  const [found] = await db
    .select({ rotatedAt: apiKeys.rotatedAt })
    .from(apiKeys)
    .where(eq(apiKeys.hash, hash))
    .unionAll(
      db.select({ rotatedAt: replacedKeys.rotatedAt }).from(replacedKeys).where(eq(replacedKeys.hash, hash)),
    );
  if (!found) throw new Refusal(401, 'unauthorized', 'This key has been replaced.');
  return found.rotatedAt;
}

const selectRevoked = prepared('revoked_key', (db) =>
  db
    .select({ id: apiKeys.id })
    .from(apiKeys)
    .where(and(eq(apiKeys.id, param('id')), isNotNull(apiKeys.revokedAt))),
);

export async function isRevoked(db: Sql, id: string): Promise<boolean> {
  return (await selectRevoked(db).execute({ id })).length > 0;
}

export const keyDetails = ({ id, role, subject }: ApiKey): Record<string, unknown> => ({
  keyId: id,
  role,
  subject,
});
