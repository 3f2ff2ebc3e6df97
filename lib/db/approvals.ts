import { eq, inArray } from 'drizzle-orm';
import type { Sql } from './database.ts';
import { type ApprovalRecord, approvals } from './schema/approvals.ts';
import { type Agent, agents } from './schema/agents.ts';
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
