import { eq, getTableColumns, inArray } from 'drizzle-orm';
import type { Sql } from './database.ts';
import { type ApprovalRecord, approvals } from './schema/approvals.ts';
import { type Agent, agents } from './schema/agents.ts';
import { type Batch, batches } from './schema/batches.ts';
import { intents, type StoredIntent } from './schema/intents.ts';

export async function findApproval(db: Sql, id: string | null): Promise<ApprovalRecord | undefined> {
  return id === null ? undefined : (await db.select().from(approvals).where(eq(approvals.id, id)))[0];
}

/** The intents that these approvals ask about, each with its agent's address. */
export const intentsOf = (
  db: Sql,
  records: ApprovalRecord[],
): Promise<(Pick<StoredIntent, 'id' | 'intent'> & Pick<Agent, 'address'>)[]> =>
  db
    .select({ id: intents.id, intent: intents.intent, address: agents.address })
    .from(intents)
    .innerJoin(agents, eq(agents.id, intents.agentId))
    .where(
      inArray(
        intents.id,
        records.flatMap(({ intentId }) => intentId ?? []),
      ),
    );

/** The same for batches. */
export async function batchesOf(
  db: Sql,
  records: ApprovalRecord[],
): Promise<(Batch & Pick<Agent, 'address'>)[]> {
  const ids = records.flatMap(({ batchId }) => batchId ?? []);
  if (ids.length === 0) return [];
  return db
    .select({ ...getTableColumns(batches), address: agents.address })
    .from(batches)
    .innerJoin(agents, eq(agents.id, batches.agentId))
    .where(inArray(batches.id, ids));
}
