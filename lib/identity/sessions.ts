import { and, desc, eq, gt, inArray, lte, type SQL } from 'drizzle-orm';
import { inSeconds, NOW, one, type Sql } from '../db/database.ts';
import { type Page, type PageRequest, selectPage } from '../db/page.ts';
import { challengeRoot, sessions, spentChallenges, type StoredSession } from './tables.ts';

const MAX_SESSIONS_PER_IDENTITY = 20;

// Far longer than any challenge lives, so that no process's clock can outlast the memory of one.
const REMEMBER_CHALLENGE_SECONDS = 86_400;

export type NewSession = Omit<StoredSession, 'serial' | 'createdAt' | 'expiresAt'>;

/** Only a sign-in adds rows, so each one clears those that have run out, and the identity's oldest. */
export async function insertSession(tx: Sql, session: NewSession, seconds: number): Promise<void> {
  await tx.insert(sessions).values({ ...session, createdAt: NOW, expiresAt: inSeconds(seconds) });
  const surplus = tx
    .select({ id: sessions.id })
    .from(sessions)
    .where(eq(sessions.identity, session.identity))
    .orderBy(desc(sessions.serial))
    .offset(MAX_SESSIONS_PER_IDENTITY);
  await tx.delete(sessions).where(inArray(sessions.id, surplus));
  await tx.delete(sessions).where(lte(sessions.expiresAt, NOW));
  await tx
    .delete(spentChallenges)
    .where(lte(spentChallenges.spentAt, inSeconds(-REMEMBER_CHALLENGE_SECONDS)));
}

export async function findSession(
  db: Sql,
  door: StoredSession['door'],
  hash: string,
): Promise<StoredSession | undefined> {
  const live = and(eq(sessions.hash, hash), eq(sessions.door, door), gt(sessions.expiresAt, NOW));
  return (await db.select().from(sessions).where(live))[0];
}

export const pageSessions = (db: Sql, scope: SQL, page: PageRequest): Promise<Page<StoredSession>> =>
  selectPage(db, sessions, and(scope, gt(sessions.expiresAt, NOW)), page);

/** False when it was spent before. Of two processes that race, one waits for the other's commit. */
export async function spendChallenge(tx: Sql, hash: string): Promise<boolean> {
  const spent = await tx
    .insert(spentChallenges)
    .values({ hash, spentAt: NOW })
    .onConflictDoNothing()
    .returning();
  return spent.length > 0;
}

/** The first caller makes it; every process then reads the same one. */
export async function readChallengeRoot(db: Sql): Promise<string> {
  await db.insert(challengeRoot).values({ single: true }).onConflictDoNothing();
  return one(await db.select().from(challengeRoot)).value;
}
