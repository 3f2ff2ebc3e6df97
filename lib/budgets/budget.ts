import { windsDown } from '../kinds/system.ts';
import type { AgentIntent } from '../kinds/schema.ts';

/** Fees have a budget of their own, so that a flood of dust payments cannot drain the account. */
export const FEES = 'fees';

/** Counted apart, so that an agent that has burnt its day's fees cannot trap its owner's money. */
export const WINDING_DOWN_FEES = 'winding down fees';

export const feeBudgetOf = (intent: AgentIntent): string => (windsDown(intent) ? WINDING_DOWN_FEES : FEES);

/** What one agent has spent and holds of one asset, in stroops. Nothing here ever sums history. */
export interface Budget {
  asset: string;
  /** `YYYY-MM-DD`, UTC. It only ever advances. */
  day: string;
  spentToday: bigint;
  spentThisMonth: bigint;
  held: bigint;
}

export const dayOf = (time: Date): string => time.toISOString().slice(0, 10);
export const startOfDay = (day: string): Date => new Date(`${day}T00:00:00Z`);

const sameMonth = (a: string, b: string): boolean => a.slice(0, 7) === b.slice(0, 7);

function advance(budget: Budget, day: string): Budget {
  if (day <= budget.day) return budget;
  return {
    ...budget,
    day,
    spentToday: 0n,
    spentThisMonth: sameMonth(day, budget.day) ? budget.spentThisMonth : 0n,
  };
}

/** The budget for `asset` as it stands at `now`. Holds carry over midnight. */
export function budgetAt(budgets: readonly Budget[], asset: string, now: Date): Budget {
  const stored = budgets.find((budget) => budget.asset === asset);
  return advance(stored ?? { asset, day: '', spentToday: 0n, spentThisMonth: 0n, held: 0n }, dayOf(now));
}

export const hold = (budget: Budget, amount: bigint): Budget => ({ ...budget, held: budget.held + amount });
export const release = (budget: Budget, amount: bigint): Budget => hold(budget, -amount);

/** Spend counts on the day that its ledger closed, which may be over by the time that we learn of it. */
export function spend(budget: Budget, amount: bigint, closedAt: Date): Budget {
  const day = dayOf(closedAt);
  const current = advance(budget, day);
  return {
    ...current,
    spentToday: current.spentToday + (day === current.day ? amount : 0n),
    spentThisMonth: current.spentThisMonth + (sameMonth(day, current.day) ? amount : 0n),
  };
}
