import { and, countDistinct, eq, gte, inArray, type SQL, sql } from 'drizzle-orm';
import * as z from 'zod';
import { one } from '../db/database.ts';
import { debitsOf } from '../db/movements.ts';
import { intents } from '../db/schema/intents.ts';
import { movements } from '../db/schema/movements.ts';
import { schedules } from '../schedules/tables.ts';
import { showDebits } from '../statements/history/drift.ts';
import { RECENTLY_FORGOTTEN } from './doubts.ts';
import { type Step, UNPROVEN, WAITING } from './step.ts';

const MAX_LISTED = 20;

export const agentReportSchema = z.object({
  agentId: z.string(),
  settled: z.int().describe('Intents that this run found on the ledger, and confirmed or failed.'),
  unpaid: z.int().describe('Intents that the ledger shows were never paid. They go on after the hold.'),
  parked: z.int().describe('Dead letters with the code "unproven".'),
  skippedSchedules: z.int(),
  forgotten: z.int().describe('Transactions without an intent that were found in the last day.'),
  latestForgotten: z.array(
    z.object({
      txHash: z.string().nullable().describe('Null for a gap in the history.'),
      time: z.iso.datetime(),
      debits: z.array(
        z.object({ asset: z.string(), amount: z.string(), counterparty: z.string().nullable() }),
      ),
    }),
  ),
});
export type AgentReport = z.output<typeof agentReportSchema>;

/** Read from the books, so a reply that was lost or a run that died leaves nothing unsaid. */
export async function reportOn({ services, agent }: Step, startedAt: Date): Promise<AgentReport> {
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
  const latest = await db
    .select()
    .from(movements)
    .where(and(own, RECENTLY_FORGOTTEN))
    .orderBy(sql`ledger desc, place desc`)
    .limit(MAX_LISTED);
  return {
    agentId: agent.id,
    settled: await countTransactions(
      and(eq(movements.verdict, 'recovered'), gte(movements.judgedAt, startedAt)),
    ),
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
