import { planOf } from '../kinds/kinds.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import type { BudgetAccount, Window } from './tables.ts';

/** Fees have a budget of their own, so that a flood of dust payments cannot drain the account. */
export const FEES = 'fees';

/** Counted apart, so that an agent that has burnt its day's fees cannot trap its owner's money. */
const WINDING_DOWN_FEES = 'winding down fees';

export const feeBudgetOf = (intent: AgentIntent): string =>
  planOf(intent).windsDown ? WINDING_DOWN_FEES : FEES;

/** What one agent has spent and reserved of one asset, in stroops. */
export interface Budget {
  asset: string;
  /** `YYYY-MM-DD`, UTC. */
  day: string;
  spentToday: bigint;
  spentThisMonth: bigint;
  held: bigint;
}

export const dayOf = (time: Date): string => time.toISOString().slice(0, 10);
export const startOfDay = (day: string): Date => new Date(`${day}T00:00:00Z`);

export const accountId = (scope: string, asset: string, window: Window): string =>
  `${scope}/${asset}/${window}`;

export const periodOf = (id: string, time: Date): string =>
  id.endsWith('/month') ? `${dayOf(time).slice(0, 8)}01` : dayOf(time);

/** The account as it stands at `time`. A clock that has gone back takes no period back. */
export function accountAt(account: BudgetAccount, time: Date): BudgetAccount {
  const period = periodOf(account.id, time);
  return period > account.period ? { ...account, period, posted: 0n } : account;
}
