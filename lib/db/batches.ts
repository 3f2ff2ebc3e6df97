import { eq } from 'drizzle-orm';
import type { Sql } from './database.ts';
import { type Batch, batches } from './schema/batches.ts';

export async function findBatch(db: Sql, id: string | null): Promise<Batch | undefined> {
  return id === null ? undefined : (await db.select().from(batches).where(eq(batches.id, id)))[0];
}
