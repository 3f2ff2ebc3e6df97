import { sql } from 'drizzle-orm';
import { POSITION, UNCONFIRMED } from '../db/beat.ts';
import { one } from '../db/database.ts';
import { deployment } from '../db/schema/deployment.ts';
import type { Services } from './services.ts';
import { hint } from './wake.ts';

/** In all, about as long as the way to the signer and back takes when each function starts cold. */
const PAUSES_MS = [10, 15, 25, 50, 100, 200, 400, 700, 1000];

/**
 * Waits a little for the signer's memory to confirm the database as it is now. From then on, no backup from
 * before this moment can be restored unnoticed. Nothing fails if it does not answer: the next sweep asks again.
 */
export async function tellWitness(services: Services): Promise<void> {
  const { db, runtime } = services;
  const { beat } = deployment;
  const before = one(
    await db.sql
      .select({ beat, position: POSITION, isEmpty: sql<boolean>`not exists (select from agents)` })
      .from(deployment),
  );
  if (before.isEmpty) return;
  let asked: number | undefined;
  let answers = before.beat?.answers ?? 0;
  for (const pause of PAUSES_MS) {
    // An answer may be to an older token, which had to be confirmed before the next could be made.
    if (asked !== answers) await hint(services, { v: 1, kind: 'witness' });
    asked = answers;
    const stopped = await runtime.sleep(pause).then(
      () => false,
      () => true,
    );
    if (stopped) return;
    const { now, unconfirmed } = one(
      await db.sql.select({ now: beat, unconfirmed: UNCONFIRMED }).from(deployment),
    );
    answers = now?.answers ?? 0;
    const isConfirmed = now?.previous === now?.token && answers > (before.beat?.answers ?? 0);
    if (now && isConfirmed && !unconfirmed && now.position >= before.position) return;
  }
}
