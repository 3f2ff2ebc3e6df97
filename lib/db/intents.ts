import { and, desc, eq, inArray, type SQL, sql } from 'drizzle-orm';
import type { SystemIntent } from '../kinds/schema.ts';
import { inSeconds, NOW, one, param, prepared, type Sql } from './database.ts';
import { BY_ENTRY, IS_SYSTEM_INTENT } from './kinds.ts';
import { intents, IS_RIDER, type Pack, type StoredIntent } from './schema/intents.ts';

export type IntentRef = Pick<StoredIntent, 'id' | 'agentId'>;
export type IntentChanges = Partial<Omit<StoredIntent, 'id' | 'agentId' | 'intent' | 'intentHash'>>;

const selectIntent = prepared('select_intent', (db) =>
  db
    .select()
    .from(intents)
    .where(eq(intents.id, param('id'))),
);

export async function findIntent(db: Sql, id: string): Promise<StoredIntent | undefined> {
  return (await selectIntent(db).execute({ id }))[0];
}

export async function readPack(db: Sql, lead: StoredIntent, ids: readonly string[]): Promise<Pack> {
  const others = ids.filter((id) => id !== lead.id);
  if (others.length === 0) return [lead];
  const found = await db.select().from(intents).where(inArray(intents.id, others));
  return [lead, ...found.toSorted((a, b) => ids.indexOf(a.id) - ids.indexOf(b.id))];
}

const selectForUpdate = prepared('lock_intent', (db) =>
  db
    .select()
    .from(intents)
    .where(eq(intents.id, param('id')))
    .for('no key update'),
);

/** Take the agent's lock first. */
export async function lockIntent(tx: Sql, id: string): Promise<StoredIntent> {
  return one(await selectForUpdate(tx).execute({ id }));
}

const selectByKey = prepared('intent_by_idempotency_key', (db) =>
  db
    .select()
    .from(intents)
    .where(and(eq(intents.agentId, param('agentId')), eq(intents.idempotencyKey, param('key')))),
);

export async function findByIdempotencyKey(
  db: Sql,
  agentId: string,
  key: string,
): Promise<StoredIntent | undefined> {
  return (await selectByKey(db).execute({ agentId, key }))[0];
}

/** Marks matching intents as due in `seconds`, passing over any that another transaction has. */
export async function setDue(
  db: Sql,
  which: SQL | undefined,
  seconds: number,
  limit: number,
): Promise<string[]> {
  const chosen = db
    .select({ id: intents.id })
    .from(intents)
    .where(which)
    .orderBy(intents.dueAt, intents.serial)
    .limit(limit)
    .for('no key update', { skipLocked: true });
  const rows = await db
    .update(intents)
    .set({ dueAt: inSeconds(seconds) })
    .where(sql`${intents.id} = any(array(${chosen}))`)
    .returning({ id: intents.id, serial: intents.serial });
  return rows.toSorted((a, b) => a.serial - b.serial).map(({ id }) => id);
}

export const OVERDUE = and(
  inArray(intents.status, ['queued', 'signing', 'awaiting_signature']),
  sql`${intents.dueAt} <= ${NOW} and not ${IS_RIDER}`,
);

/** Those that wait for a person cost nothing meanwhile, and are left out. */
export const countUnsettledX402 = async (db: Sql, agentId: string): Promise<number> =>
  db.$count(
    intents,
    sql`agent_id = ${agentId} and status in ('queued', 'signing', 'submitted') and ${BY_ENTRY}`,
  );

export async function latestSystemIntent(
  db: Sql,
  agentId: string,
  type: SystemIntent['type'],
): Promise<StoredIntent | undefined> {
  const ofType = and(eq(intents.agentId, agentId), IS_SYSTEM_INTENT, sql`intent ->> 'type' = ${type}`);
  return (await db.select().from(intents).where(ofType).orderBy(desc(intents.serial)).limit(1))[0];
}
