import { desc, eq } from 'drizzle-orm';
import type { PastIntent } from '../policy/replay.ts';
import type { Sql } from '../db/database.ts';
import { intents } from '../db/schema/intents.ts';

export interface History {
  /** Oldest first. */
  history: (PastIntent & { id: string; keyId: string | null })[];
  /** The agent has older intents than these. */
  truncated: boolean;
}

export async function readHistory(db: Sql, agentId: string, newest: number): Promise<History> {
  const { id, keyId, intent, status, decision, untrustedValues, fee, cost, createdAt, updatedAt } = intents;
  const rows = await db
    .select({ id, keyId, intent, status, decision, untrustedValues, fee, cost, createdAt, updatedAt })
    .from(intents)
    .where(eq(intents.agentId, agentId))
    .orderBy(desc(intents.serial))
    .limit(newest + 1);
  return { history: rows.slice(0, newest).toReversed(), truncated: rows.length > newest };
}
