import { describeError } from '../core/log.ts';
import { OVERDUE, setDue } from '../db/intents.ts';
import { eraseOldReplies } from '../pipeline/create-once.ts';
import { expireApprovals } from '../pipeline/approvals/approvals.ts';
import { purgeDeliveries, retryDeliveries } from '../webhooks/deliveries.ts';
import { encryptWebhooks } from '../webhooks/encryption.ts';
import { resumeInstructions } from '../instructions/instructions.ts';
import { bookMovements } from '../statements/booking.ts';
import { watchAccounts } from '../statements/history/watch.ts';
import { wakeOldKeys } from '../agents/recovery/old-keys.ts';
import { applyDuePolicies } from '../agents/policy-changes.ts';
import { applyDueBudgets } from '../agents/shared-budgets.ts';
import { clearEndedTasks } from '../tasks/tasks.ts';
import { keepRegistry } from '../registry/registry.ts';
import { runSchedules } from '../schedules/schedule-runs.ts';
import type { Services } from '../pipeline/services.ts';
import { keepContractsAlive } from '../registry/upkeep/upkeep.ts';
import { wakeProvisioning } from '../agents/provisioning.ts';
import { runTopUps } from '../agents/top-ups/runs.ts';
import { wakeChannels } from '../operator/channels.ts';
import { checkLaneBalances } from '../operator/lane-balances.ts';
import { countSweep, reportHealth } from '../operator/health.ts';
import { cancelOrphans } from '../pipeline/orphans.ts';
import { tellWitness } from '../pipeline/tell-witness.ts';
import { reconcileAgents } from '../restore/index.ts';
import { handOutLanes, wake, wakeFollower } from '../pipeline/wake.ts';

const MAX_WOKEN = 1_000;

async function wakeOverdue(services: Services): Promise<void> {
  const ids = await setDue(services.db.sql, OVERDUE, services.config.claimSeconds, MAX_WOKEN);
  await Promise.all(ids.map((id) => wake(services, id)));
}

export const JOBS = {
  // First: in a restored database, the others would act on what is no longer so.
  tellWitness,
  expireApprovals,
  cancelOrphans,
  wakeOverdue,
  wakeFollower,
  handOutLanes,
  wakeOldKeys,
  wakeProvisioning,
  wakeChannels,
  resumeInstructions,
  runSchedules,
  encryptWebhooks,
  retryDeliveries,
  purgeDeliveries,
  eraseOldReplies,
  watchAccounts,
  reconcileAgents,
  bookMovements,
  applyDuePolicies,
  applyDueBudgets,
  runTopUps,
  clearEndedTasks,
  keepRegistry,
  keepContractsAlive,
  checkLaneBalances,
  reportHealth,
};

/**
 * The sweeper function: the safety net under every lost message and dead process. Any number may run
 * at once. One job's failure stops no other, but leaves the sweep uncounted, so the alarm sees it.
 */
export async function sweep(services: Services, jobs: Partial<typeof JOBS> = JOBS): Promise<void> {
  let whole = true;
  for (const [job, run] of Object.entries(jobs)) {
    try {
      await run(services);
    } catch (error) {
      whole = false;
      services.log.error('sweep_failed', { job, error: describeError(error) });
    }
  }
  if (whole) await countSweep(services);
}
