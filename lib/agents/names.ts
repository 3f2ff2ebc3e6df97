import { and, eq, or, sql } from 'drizzle-orm';
import type { Sql } from '../db/database.ts';
import { agents } from '../db/schema/agents.ts';
import { inScope, type Scope } from '../db/scope.ts';
import type { AgentName } from '../wire/fleet.ts';

const MAX_NAMESAKES = 50;

/** The agent with this id. Else those with this name, in any case; the deactivated only if there is no other. */
export async function agentsCalled(db: Sql, scope: Scope, name: string): Promise<AgentName[]> {
  const rank = sql<number>`case when ${agents.id} = ${name} then 0 when standing = 'deactivated' then 2 else 1 end`;
  const found = await db
    .select({ id: agents.id, name: agents.name, rank })
    .from(agents)
    .where(and(inScope(scope), or(eq(agents.id, name), sql`lower(${agents.name}) = lower(${name})`)))
    .orderBy(rank, agents.serial)
    .limit(MAX_NAMESAKES);
  return found.filter((row) => row.rank === found[0]?.rank).map((row) => ({ id: row.id, name: row.name }));
}
