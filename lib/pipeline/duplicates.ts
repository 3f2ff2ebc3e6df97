import { and, desc, eq, gt, ne, notInArray, or, sql } from 'drizzle-orm';
import { anyOf } from '../budgets/accounts.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import type { Plan } from '../kinds/plan.ts';
import type { Sql } from '../db/database.ts';
import { type Agent, agents } from '../db/schema/agents.ts';
import { intents, REFERENCE_TAKEN, type StoredIntent, UNFINISHED } from '../db/schema/intents.ts';

/**
 * The agent's intents with these fields that are unfinished, or were confirmed or rejected after `since`,
 * newest first. Of those with one memo, payee's name and resource, only the newest. Those whose
 * idempotency key is in `exceptKeys` are passed over.
 */
export async function findAlike(
  db: Sql,
  agentId: string,
  fields: NonNullable<Plan['purchase']>,
  since: Date,
  exceptKeys: string[],
  taskId?: string | null,
): Promise<StoredIntent[]> {
  const variant = sql`jsonb_build_array(intent -> 'memo', intent -> 'payee', intent -> 'resource')`;
  const rows = await db
    .selectDistinctOn([variant])
    .from(intents)
    .where(
      and(
        eq(intents.agentId, agentId),
        taskId ? eq(intents.keyId, taskId) : undefined,
        or(UNFINISHED, and(sql`status in ('confirmed', 'rejected')`, gt(intents.updatedAt, since))),
        sql`${intents.intent} @> ${JSON.stringify(fields)}::jsonb`,
        notInArray(sql`coalesce(${intents.idempotencyKey}, '')`, exceptKeys),
      ),
    )
    .orderBy(variant, desc(intents.serial));
  return rows.toSorted((a, b) => b.serial - a.serial);
}

/**
 * Locks these references for all of the owner's agents, until the transaction ends. Postgres has room for few
 * locks, so several take the owner's whole. Take the agent's lock first.
 */
export async function lockReferences(tx: Sql, { ownerId }: Agent, references: string[]): Promise<void> {
  const whole = sql`hashtext('all references'), hashtext(${ownerId})`;
  const single = sql`hashtext('references'), hashtext(${`${ownerId}\n${references[0]}`})`;
  // A statement of its own, so that the next one sees what the lock's last holder committed.
  await tx.execute(
    references.length > 1
      ? sql`select pg_advisory_xact_lock(${whole})`
      : sql`select pg_advisory_xact_lock_shared(${whole}), pg_advisory_xact_lock(${single})`,
  );
}

/** The intents by which the owner's other agents hold these references. */
export function findSiblingsReferences(
  tx: Sql,
  { id, ownerId }: Agent,
  references: string[],
): Promise<{ agent: Agent; intent: AgentIntent; reference: string }[]> {
  const wanted = sql`reference = ${anyOf(sql`${JSON.stringify(references)}`)}`;
  return tx
    .select({ agent: agents, intent: intents.intent, reference: sql<string>`reference` })
    .from(intents)
    .innerJoin(agents, eq(agents.id, intents.agentId))
    .where(and(wanted, REFERENCE_TAKEN, eq(agents.ownerId, ownerId), ne(agents.id, id)));
}
