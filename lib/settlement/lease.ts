import { eq, sql } from 'drizzle-orm';
import { inSeconds, NOW, param, prepared, type Sql } from '../db/database.ts';
import { followerLease } from './tables.ts';

const take = prepared('take_follower_lease', (db) => {
  const lease = { holder: param('holder'), until: inSeconds(param('seconds')) };
  return db
    .insert(followerLease)
    .values(lease)
    .onConflictDoUpdate({
      target: followerLease.single,
      set: lease,
      setWhere: sql`${followerLease.holder} = excluded.holder or ${followerLease.until} <= ${NOW}`,
    })
    .returning({ holder: followerLease.holder });
});

/** Takes the follower's lease, or renews it. False while someone else has it. */
export const takeLease = async (db: Sql, holder: string, seconds: number): Promise<boolean> =>
  (await take(db).execute({ holder, seconds })).length > 0;

export async function endLease(db: Sql, holder: string): Promise<void> {
  await db.delete(followerLease).where(eq(followerLease.holder, holder));
}
