import { NOW } from '../db/database.ts';
import { deployment } from '../db/schema/deployment.ts';
import type { Services } from '../pipeline/services.ts';
import { measureHealth } from './health.ts';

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
