import { and, desc, eq, getTableColumns, gt, isNull, type SQL } from 'drizzle-orm';
import { NOW, type Sql } from '../db/database.ts';
import { type ApiKey, apiKeys } from '../db/schema/keys.ts';
import { passkeys, people, type StoredPasskey } from '../db/schema/people.ts';

export interface StoredPerson {
  key: ApiKey;
  person: typeof people.$inferSelect;
}

const NOT_REMOVED = isNull(apiKeys.revokedAt);

export const selectPeople = (
  db: Sql,
  where: SQL | undefined,
  limit: number,
  order = desc(apiKeys.serial),
): Promise<StoredPerson[]> =>
  db
    .select({ key: apiKeys, person: people })
    .from(people)
    .innerJoin(apiKeys, eq(apiKeys.id, people.id))
    .where(and(NOT_REMOVED, where))
    .orderBy(order)
    .limit(limit);

export async function findPerson(db: Sql, where: SQL | undefined): Promise<StoredPerson | undefined> {
  return (await selectPeople(db, where, 1))[0];
}

export const invitedBy = (hash: string): SQL | undefined =>
  and(eq(people.invitationHash, hash), gt(people.invitationExpiresAt, NOW));

export const selectPasskeys = (db: Sql, where: SQL | undefined): Promise<StoredPasskey[]> =>
  db
    .select(getTableColumns(passkeys))
    .from(passkeys)
    .innerJoin(apiKeys, eq(apiKeys.id, passkeys.personId))
    .where(and(NOT_REMOVED, where))
    .orderBy(passkeys.createdAt);
