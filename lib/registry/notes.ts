import { and, eq, gt, isNotNull, type SQL, sql } from 'drizzle-orm';
import { NOW, type Sql } from '../db/database.ts';
import { activity } from '../db/schema/activity.ts';
import { type Agent, agents } from '../db/schema/agents.ts';
import { type RegistryNotes, registryNotes } from './tables.ts';

export type NotesKey = Pick<RegistryNotes, 'agentId' | 'registry'>;

const at = ({ agentId, registry }: NotesKey): SQL | undefined =>
  and(eq(registryNotes.agentId, agentId), eq(registryNotes.registry, registry));

export async function findNotes(db: Sql, key: NotesKey): Promise<RegistryNotes | undefined> {
  return (await db.select().from(registryNotes).where(at(key)))[0];
}

export async function saveNotes(db: Sql, key: NotesKey, changes: Partial<RegistryNotes>): Promise<void> {
  await db.update(registryNotes).set(changes).where(at(key));
}

/** The agents that have gone unread the longest, which then go to the back of the line. */
export async function takeUnread(
  db: Sql,
  registry: string,
  limit: number,
): Promise<{ agent: Agent; notes: RegistryNotes }[]> {
  const chosen = await db
    .select({ agent: agents })
    .from(agents)
    .leftJoin(registryNotes, and(eq(registryNotes.agentId, agents.id), eq(registryNotes.registry, registry)))
    .where(and(isNotNull(agents.address), sql`${registryNotes.settled} is not true`))
    .orderBy(sql`${registryNotes.readAt} nulls first`, agents.serial)
    .limit(limit);
  if (chosen.length === 0) return [];
  // In one order, so that two sweeps cannot deadlock.
  const ids = chosen.map(({ agent }) => agent.id).toSorted();
  const rows = await db
    .insert(registryNotes)
    .values(ids.map((agentId) => ({ agentId, registry, readAt: NOW })))
    .onConflictDoUpdate({ target: [registryNotes.agentId, registryNotes.registry], set: { readAt: NOW } })
    .returning();
  const notesOf = new Map(rows.map((notes) => [notes.agentId, notes]));
  return chosen.flatMap(({ agent }) => {
    const notes = notesOf.get(agent.id);
    return notes ? { agent, notes } : [];
  });
}

/** Whether the agent's chain has that head at that length. */
export async function holdsHead(
  db: Sql,
  agentId: string,
  { head, length }: { head: string; length: number },
): Promise<boolean> {
  // Whoever signs for the account can anchor any u64.
  if (!Number.isSafeInteger(length)) return false;
  const record = and(eq(activity.chain, agentId), eq(activity.sequence, length));
  return (await db.$count(activity, and(record, sql`record ->> 'hash' = ${head}`))) > 0;
}

/** Whether anything follows that length, besides the records that keeping the registry leaves. */
export async function hasNewsAfter(db: Sql, agentId: string, length: number): Promise<boolean> {
  const news = sql`coalesce(record -> 'intent' ->> 'type', '') not in ('registry', 'upkeep')
    and record ->> 'event' not in ('registry.blocked', 'upkeep.blocked')`;
  const found = await db
    .select({ sequence: activity.sequence })
    .from(activity)
    .where(and(eq(activity.chain, agentId), gt(activity.sequence, length), news))
    .limit(1);
  return found.length > 0;
}
