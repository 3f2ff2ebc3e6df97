import { and, eq, ne, or, sql } from 'drizzle-orm';
import { describeError } from '../core/log.ts';
import { NOW } from '../db/database.ts';
import { OVERDUE, setDue } from '../db/intents.ts';
import { agents } from '../db/schema/agents.ts';
import { deployment } from '../db/schema/deployment.ts';
import { eraseOldReplies } from '../pipeline/create-once.ts';
import { expireApprovals } from '../pipeline/approvals/approvals.ts';
import { countChannels } from '../operator/channels.ts';
import { purgeDeliveries, retryDeliveries } from '../webhooks/deliveries.ts';
import { encryptWebhooks } from '../webhooks/encryption.ts';
import { checkLaneBalances, measureHealth } from '../operator/health.ts';
import { resumeInstructions } from '../instructions/instructions.ts';
import { followAccounts } from '../statements/history/movements.ts';
import { wakeOldKeys } from '../agents/recovery/old-keys.ts';
import { applyDuePolicies } from '../agents/policy-changes.ts';
import { keepRegistry } from '../registry/registry.ts';
import { runSchedules } from '../schedules/schedule-runs.ts';
import type { Services } from '../pipeline/services.ts';
import { keepContractsAlive } from '../registry/upkeep/upkeep.ts';
import { handOutLanes, hint, wake } from '../pipeline/wake.ts';

const MAX_WOKEN = 1_000;
/** Each costs a ledger request, an agent may stay unfunded for months, and payments need the server's allowance. */
const UNFUNDED_PER_SWEEP = 10;

async function wakeOverdue(services: Services): Promise<void> {
  const ids = await setDue(services.db.sql, OVERDUE, services.config.claimSeconds, MAX_WOKEN);
  await Promise.all(ids.map((id) => wake(services, id)));
}

async function wakeProvisioning(services: Services): Promise<void> {
  const { db, config } = services;
  const { recovery } = config.pins;
  const lacksRecovery = sql`signer not in ('wallet', 'hardware')
    and recovery_address is distinct from ${recovery}`;
  const longestUnseen = db.sql
    .select({ id: agents.id })
    .from(agents)
    .where(
      and(
        or(eq(agents.funded, false), recovery === null ? undefined : lacksRecovery),
        ne(agents.standing, 'deactivated'),
      ),
    )
    .orderBy(sql`${agents.fundingCheckedAt} nulls first`, agents.serial)
    .limit(UNFUNDED_PER_SWEEP)
    .for('no key update', { skipLocked: true });
  const unready = await db.sql
    .update(agents)
    .set({ fundingCheckedAt: NOW })
    .where(sql`${agents.id} = any(array(${longestUnseen}))`)
    .returning({ agentId: agents.id });
  await Promise.all(unready.map(({ agentId }) => hint(services, { v: 1, kind: 'agent', agentId })));
  if ((await countChannels(db.sql)) < config.channelAccounts)
    await hint(services, { v: 1, kind: 'channels' });
}

async function reportHealth(services: Services): Promise<void> {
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

const JOBS = {
  expireApprovals,
  wakeOverdue,
  handOutLanes,
  wakeOldKeys,
  wakeProvisioning,
  resumeInstructions,
  runSchedules,
  encryptWebhooks,
  retryDeliveries,
  purgeDeliveries,
  eraseOldReplies,
  followAccounts,
  applyDuePolicies,
  keepRegistry,
  keepContractsAlive,
  checkLaneBalances,
  reportHealth,
};

/**
 * The sweeper function: the safety net under every lost message and dead process. Any number may run
 * at once. One chore's failure stops no other, but leaves the sweep uncounted, so the alarm sees it.
 */
export async function sweep(services: Services): Promise<void> {
  let whole = true;
  for (const [job, run] of Object.entries(JOBS)) {
    try {
      await run(services);
    } catch (error) {
      whole = false;
      services.log.error('sweep_failed', { job, error: describeError(error) });
    }
  }
  if (!whole) return;
  await services.db.sql.update(deployment).set({ sweptAt: NOW });
  services.metrics('Sweeps', 1);
}
