import { and, desc, eq, getTableColumns, gt, isNull, notExists, type SQL, sql } from 'drizzle-orm';
import { NOW, type Sql } from '../db/database.ts';
import { type Page, type PageRequest, selectPage } from '../db/page.ts';
import { foldName } from '../core/text.ts';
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

/** Until the transaction ends, nobody else adds a person for this owner. Take the agents' locks first. */
export async function lockPeople(tx: Sql, ownerId: string): Promise<void> {
  await tx.execute(sql`select pg_advisory_xact_lock(hashtext('people'), hashtext(${ownerId}))`);
}

/** Votes are counted by name, so two people with one would share a vote. */
export async function isNameTaken(db: Sql, ownerId: string, subject: string): Promise<boolean> {
  const names = await db
    .select({ subject: apiKeys.subject })
    .from(people)
    .innerJoin(apiKeys, eq(apiKeys.id, people.id))
    .where(and(NOT_REMOVED, eq(apiKeys.ownerId, ownerId)));
  return names.some((taken) => foldName(taken.subject) === foldName(subject));
}

/** The approvers who hold a key, and are not among the people who sign in. */
export const listApproverKeys = (db: Sql, ownerId: string, page: PageRequest): Promise<Page<ApiKey>> =>
  selectPage(
    db,
    apiKeys,
    and(
      NOT_REMOVED,
      eq(apiKeys.ownerId, ownerId),
      eq(apiKeys.role, 'approver'),
      notExists(db.select({ id: people.id }).from(people).where(eq(people.id, apiKeys.id))),
    ),
    page,
  );
