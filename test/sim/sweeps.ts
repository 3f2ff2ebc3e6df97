import { JOBS, sweep } from '../../lib/hosts/sweeper.ts';
import type { Stage } from './stage.ts';

/** Each costs a statement or more, and serves nothing that a run orders. */
const IDLE =
  /Instructions|Schedules|Webhooks|Deliveries|Replies|Registry|Contracts|OldKeys|Provisioning|Channels|Policies|Budgets|Tasks|Health|Balances|Accounts|Orphans/;

const AFTER_A_RESTORE = /tellWitness|reconcileAgents|bookMovements/;

const jobsBut = (...patterns: RegExp[]) =>
  Object.fromEntries(
    Object.entries(JOBS).filter(([name]) => !patterns.some((pattern) => pattern.test(name))),
  );

const SWEEPS = {
  'every job': JOBS,
  'the payments’ jobs': jobsBut(IDLE, AFTER_A_RESTORE),
  'the payments’ and the restore’s jobs': jobsBut(IDLE),
  'the history’s job': { watchAccounts: JOBS.watchAccounts },
};

export function runSweep(
  { world, purser, scenario }: Stage,
  jobs: keyof typeof SWEEPS = scenario.restores
    ? 'the payments’ and the restore’s jobs'
    : 'the payments’ jobs',
) {
  world.note('Events', `sweep of ${jobs}`, 'sweeper');
  return purser.sweeper((services) => sweep(services, SWEEPS[jobs]));
}
