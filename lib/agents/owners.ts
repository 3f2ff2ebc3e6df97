import { gt, lt, or } from 'drizzle-orm';
import type { Sql } from '../db/database.ts';
import { agents } from '../db/schema/agents.ts';

/** Whether anyone else has an agent here, whether or not they can still sign in. */
export async function hasOtherOwners(db: Sql, ownerId: string): Promise<boolean> {
  // Two ranges, which the index can answer.
  const another = or(lt(agents.ownerId, ownerId), gt(agents.ownerId, ownerId));
  return (await db.select({ id: agents.id }).from(agents).where(another).limit(1)).length > 0;
}
