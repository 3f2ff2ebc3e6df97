import { and, eq, gte, isNotNull, ne, type SQL, sql } from 'drizzle-orm';
import { PURSER_SIGNS } from '../../db/agents.ts';
import type { Sql } from '../../db/database.ts';
import { type Agent, agents } from '../../db/schema/agents.ts';
import { intents } from '../../db/schema/intents.ts';
import { IS_SYSTEM_INTENT } from '../../db/kinds.ts';
import { type Risk, upkeepNotes } from './tables.ts';

const MAX_NAMED = 200;

/** About an hour. */
export const RECHECK_LEDGERS = 720;

const usesContracts = (hasRegistry: boolean): SQL | undefined =>
  and(
    eq(agents.funded, true),
    ne(agents.standing, 'deactivated'),
    PURSER_SIGNS,
    hasRegistry ? undefined : isNotNull(agents.contractAddress),
  );

export async function anyUsesContracts(db: Sql, hasRegistry: boolean): Promise<boolean> {
  return (
    (await db.select({ id: agents.id }).from(agents).where(usesContracts(hasRegistry)).limit(1)).length > 0
  );
}

/** A turn too far ahead was given on a network that has since been reset. */
export async function listDue(
  db: Sql,
  hasRegistry: boolean,
  ledger: number,
  limit: number,
): Promise<Agent[]> {
  const isDue = sql`coalesce(${upkeepNotes.dueAtLedger}, 0) not between ${ledger + 1} and ${ledger + 2 * RECHECK_LEDGERS}`;
  const rows = await db
    .select({ agent: agents })
    .from(agents)
    .leftJoin(upkeepNotes, eq(upkeepNotes.agentId, agents.id))
    .where(and(usesContracts(hasRegistry), isDue))
    .orderBy(sql`${upkeepNotes.dueAtLedger} nulls first`, agents.serial)
    .limit(limit);
  return rows.map(({ agent }) => agent);
}

export async function saveUpkeep(
  db: Sql,
  agentId: string,
  notes: { dueAtLedger: number; risks?: Risk[] },
): Promise<void> {
  await db
    .insert(upkeepNotes)
    .values({ agentId, ...notes })
    .onConflictDoUpdate({ target: upkeepNotes.agentId, set: notes });
}

export async function risksOf(db: Sql, agentId: string): Promise<Risk[]> {
  return (await db.select().from(upkeepNotes).where(eq(upkeepNotes.agentId, agentId)))[0]?.risks ?? [];
}

export async function listAtRisk(db: Sql, hasRegistry: boolean): Promise<(Risk & { agentId: string })[]> {
  const rows = await db
    .select({ agentId: agents.id, risks: upkeepNotes.risks })
    .from(upkeepNotes)
    .innerJoin(agents, eq(agents.id, upkeepNotes.agentId))
    .where(and(usesContracts(hasRegistry), sql`${upkeepNotes.risks} <> '[]'`))
    .orderBy(agents.serial)
    .limit(MAX_NAMED);
  return rows
    .flatMap(({ agentId, risks }) => risks.map((risk) => ({ agentId, ...risk })))
    .slice(0, MAX_NAMED);
}

/** In stroops. */
export async function rentPaidSince(db: Sql, agentId: string, since: Date): Promise<bigint> {
  const [paid] = await db
    .select({ stroops: sql<string>`coalesce(sum(${intents.fee}), 0)::text` })
    .from(intents)
    .where(
      and(
        eq(intents.agentId, agentId),
        IS_SYSTEM_INTENT,
        sql`intent ->> 'type' = 'upkeep'`,
        gte(intents.updatedAt, since),
      ),
    );
  return BigInt(paid?.stroops ?? 0);
}
