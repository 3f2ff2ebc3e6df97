import { and, countDistinct, eq, gte, inArray, type SQL, sql } from 'drizzle-orm';
import { one } from '../db/database.ts';
import { debitsOf } from '../db/movements.ts';
import { intents } from '../db/schema/intents.ts';
import { movements } from '../db/schema/movements.ts';
import { schedules } from '../schedules/tables.ts';
import { showDebits } from '../statements/history/drift.ts';
import { RECENTLY_FORGOTTEN } from './doubts.ts';
import type { Services } from '../pipeline/services.ts';
import { UNPROVEN } from '../pipeline/unproven.ts';
import type { Agent } from '../db/schema/agents.ts';
import { WAITING } from './step.ts';
import type { AgentReport } from '../wire/reconcile.ts';

const MAX_LISTED = 20;

/** Read from the database, so a reply that was lost or a run that died leaves nothing unsaid. */
export async function reportOn(
  services: Services,
  agent: Agent,
  startedAt: Date,
  waitingFor: string | null,
): Promise<AgentReport> {
  const db = services.db.sql;
  const own = eq(movements.agentId, agent.id);
  const waiting = and(eq(intents.agentId, agent.id), inArray(intents.status, WAITING));
  const parked = await db.$count(intents, and(waiting, sql`error ->> 'code' = ${UNPROVEN}`));
  // One transaction may be in the histories of both accounts.
  const countTransactions = async (which: SQL | undefined): Promise<number> =>
    one(
      await db
        .select({ count: countDistinct(sql`(ledger, place)`) })
        .from(movements)
        .where(and(own, which)),
    ).count;
  const recovered = and(eq(movements.verdict, 'recovered'), gte(movements.judgedAt, startedAt));
  const { riders } = one(
    await db
      .select({ riders: sql<number>`coalesce(sum(cardinality(riders)), 0)::int` })
      .from(movements)
      .where(and(own, recovered)),
  );
  const latest = await db
    .select()
    .from(movements)
    .where(and(own, RECENTLY_FORGOTTEN))
    .orderBy(sql`ledger desc, place desc`)
    .limit(MAX_LISTED);
  return {
    agentId: agent.id,
    waitingFor,
    settled: (await countTransactions(recovered)) + riders,
    unpaid: (await db.$count(intents, waiting)) - parked,
    parked,
    skippedSchedules: await db.$count(
      schedules,
      and(eq(schedules.agentId, agent.id), sql`last_error ->> 'code' = ${UNPROVEN}`),
    ),
    forgotten: await countTransactions(RECENTLY_FORGOTTEN),
    latestForgotten: latest.map((movement) => ({
      txHash: movement.hash,
      time: movement.closedAt.toISOString(),
      debits: showDebits(debitsOf(movement)),
    })),
  };
}
