import { toStroops } from '../core/amount.ts';
import { planOf } from '../kinds/kinds.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import type { Policy } from '../policy/schema.ts';

/** Fees have a budget of their own, so that a flood of dust payments cannot drain the account. */
export const FEES = 'fees';

/** Counted apart, so that an agent that has burnt its day's fees cannot trap its owner's money. */
const WINDING_DOWN_FEES = 'winding down fees';

export const feeBudgetOf = (intent: AgentIntent): string =>
  planOf(intent).windsDown ? WINDING_DOWN_FEES : FEES;

/** Tasks may not use the last fifth of the day's fees, so that no sub-agent can stop its agent from paying. */
export const feesKeptBack = ({ dailyFeeLimit }: Policy, isTask: boolean): bigint =>
  isTask ? toStroops(dailyFeeLimit) / 5n : 0n;

/** What one agent has spent and reserved of one asset, in stroops. */
export interface Budget {
  asset: string;
  /** `YYYY-MM-DD`, UTC. */
  day: string;
  spentToday: bigint;
  spentThisMonth: bigint;
  held: bigint;
}
