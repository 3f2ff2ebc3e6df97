import { greatest, toStroops } from '../core/amount.ts';
import type { Draw, Scope } from './scopes.ts';
import {
  endOf,
  fieldOf,
  HOUR_MS,
  POSTED,
  type Posting,
  type Totals,
  type Window,
  WINDOWS,
} from './windows.ts';

/** One limit, and how much of it is used. All in stroops. */
export interface Meter {
  scope: Scope;
  asset: string;
  window: Window;
  limit: bigint;
  spent: bigint;
  held: bigint;
  /** The day of the totals. */
  period: string;
  /** The last hour's, oldest first, where they have been read. */
  recent: readonly Posting[];
}

export function limitsOf({ limits }: Scope, asset: string): [Window, bigint][] {
  return WINDOWS.flatMap((window): [Window, bigint][] => {
    const limit = limits[asset]?.[fieldOf(window)];
    return limit === undefined ? [] : [[window, toStroops(limit)]];
  });
}

export const metersOf = (
  { scope, asset }: Pick<Draw, 'scope' | 'asset'>,
  totals: Totals,
  recent: readonly Posting[] = [],
): Meter[] =>
  limitsOf(scope, asset).map(([window, limit]) => ({
    scope,
    asset,
    window,
    limit,
    spent: totals[POSTED[window]],
    held: totals.reserved,
    period: totals.period,
    recent,
  }));

export const remainingOf = ({ limit, spent, held }: Meter): bigint => greatest(0n, limit - spent - held);

/** From this much spent and reserved, 80%, a limit is low. */
export const lowAt = (limit: bigint): bigint => (limit * 4n + 4n) / 5n;

/** When the window has room for `amount` more, taking what is reserved to be paid now. Null for a total. */
export function refillOf(meter: Meter, amount: bigint, now: Date): Date | null {
  const { window, limit, spent, held, period, recent } = meter;
  if (window === 'total') return null;
  if (window !== 'hour') return new Date(endOf(window, period));
  let excess = spent + held + amount - limit;
  const enough = recent.find((posting) => (excess -= posting.spent) <= 0n);
  return new Date((enough?.at ?? now).getTime() + HOUR_MS);
}

export interface Shortfall extends Meter {
  amount: bigint;
  /** Null if waiting will not help. */
  retryAt: Date | null;
}

/**
 * Of the limits that have no room for their draw, the one that will have it last, since no earlier refill is a
 * cure. `meters` must leave out the intent's own reservation.
 */
export function shortfallOf(
  draws: readonly Draw[],
  meters: (draw: Draw) => Meter[],
  now: Date,
): Shortfall | null {
  const wait = ({ retryAt }: Shortfall): number => retryAt?.getTime() ?? Infinity;
  let worst: Shortfall | null = null;
  for (const draw of draws) {
    const { amount } = draw;
    for (const meter of meters(draw)) {
      // Taking an allowance back costs nothing, and must work when a limit is spent.
      if (amount === 0n || meter.spent + meter.held + amount <= meter.limit) continue;
      const next = { ...meter, amount, retryAt: amount > meter.limit ? null : refillOf(meter, amount, now) };
      const isWorse =
        !worst ||
        wait(next) > wait(worst) ||
        (wait(next) === wait(worst) && remainingOf(next) < remainingOf(worst));
      if (isWorse) worst = next;
    }
  }
  return worst;
}
