import { type SQL, sql } from 'drizzle-orm';
import { inSeconds, NOW, one } from '../db/database.ts';
import { deployment } from '../db/schema/deployment.ts';
import type { Services } from '../pipeline/services.ts';
import { LOW_BALANCE } from '../stellar/spendable.ts';

/** A live envelope this long past its expiry has found no proof, and needs a person. */
const OVERDUE_SECONDS = 120;
/** So has an x402 entry of this age, which lives for about five minutes. */
const OVERDUE_ENTRY_SECONDS = 900;

export interface Health {
  deadLetters: number;
  oldestUnfinishedSeconds: number;
  overdueEnvelopes: number;
  pendingApprovals: number;
  lowBalanceAgents: number;
  lowBalanceChannels: number;
  secondsSinceSweep: number | null;
}

const counted = (from: SQL): SQL<number> => sql`(select count(*) from ${from})`.mapWith(Number);
const secondsSince = (time: SQL): SQL => sql`floor(extract(epoch from database_now() - ${time}))`;

/** Time spent waiting for a person does not count as unfinished. */
export async function measureHealth({ db }: Services): Promise<Health> {
  const low = sql`spendable < ${LOW_BALANCE}`;
  const waitingSince = sql`(
    select min(case when approval_id is null then created_at else updated_at end)
    from intents where status in ('queued', 'signing', 'submitted'))`;
  const rows = await db.sql
    .select({
      deadLetters: counted(sql`intents where status = 'dead_letter'`),
      oldestUnfinishedSeconds: sql`coalesce(${secondsSince(waitingSince)}, 0)`.mapWith(Number),
      overdueEnvelopes: counted(sql`attempts where outcome is null and case type
        when 'envelope' then to_timestamp(max_time) < ${inSeconds(-OVERDUE_SECONDS)}
        else created_at < ${inSeconds(-OVERDUE_ENTRY_SECONDS)} end`),
      pendingApprovals: counted(sql`approvals where status = 'pending'`),
      lowBalanceAgents: counted(
        sql`lanes join agents on id = agent_id where standing <> 'deactivated' and ${low}`,
      ),
      lowBalanceChannels: counted(sql`lanes where agent_id is null and ${low}`),
      secondsSinceSweep: secondsSince(sql`swept_at`).mapWith(Number),
    })
    .from(deployment);
  return one(rows);
}

export async function reportHealth(services: Services): Promise<void> {
  const health = await measureHealth(services);
  services.metrics('DeadLetters', health.deadLetters);
  services.metrics('OldestUnfinishedSeconds', health.oldestUnfinishedSeconds);
  services.metrics('OverdueEnvelopes', health.overdueEnvelopes);
  services.metrics('PendingApprovals', health.pendingApprovals);
  services.metrics('LowBalanceAgents', health.lowBalanceAgents);
  services.metrics('LowBalanceChannels', health.lowBalanceChannels);
  if (health.overdueEnvelopes > 0)
    services.log.error('envelopes_overdue', { count: health.overdueEnvelopes });
  if (health.lowBalanceChannels > 0) services.log.warn('channels_low', { count: health.lowBalanceChannels });
}

/** An alarm watches for sweeps that have stopped. */
export async function countSweep(services: Services): Promise<void> {
  await services.db.sql.update(deployment).set({ sweptAt: NOW });
  services.metrics('Sweeps', 1);
}
