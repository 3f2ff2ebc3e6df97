import { JOBS, sweep } from '../../lib/hosts/sweeper.ts';
import type { Stage } from './stage.ts';

/** Each costs a statement or more, and serves nothing that a run orders. */
const IDLE =
  /Instructions|Schedules|Webhooks|Deliveries|Replies|Registry|Contracts|OldKeys|Provisioning|Channels|Policies|Budgets|Tasks|Health|Balances|Accounts/;

const SWEEPS = {
  'every job': JOBS,
  'the payments’ jobs': Object.fromEntries(Object.entries(JOBS).filter(([name]) => !IDLE.test(name))),
  'the history’s job': { watchAccounts: JOBS.watchAccounts },
};

export function runSweep({ world, purser }: Stage, jobs: keyof typeof SWEEPS) {
  world.note('Events', `sweep of ${jobs}`, 'sweeper');
  return purser.sweeper((services) => sweep(services, SWEEPS[jobs]));
}
