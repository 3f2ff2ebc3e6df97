import { greatest } from '../core/amount.ts';

/** From the shortest to the longest. The hour rolls; the others are the UTC calendar's. */
export const WINDOWS = ['hour', 'day', 'week', 'month', 'total'] as const;
export type Window = (typeof WINDOWS)[number];

export const ADJECTIVES = {
  hour: 'hourly',
  day: 'daily',
  week: 'weekly',
  month: 'monthly',
  total: 'total',
} as const;
type Adjective = (typeof ADJECTIVES)[Window];

export const fieldOf = (window: Window): `${Adjective}SpendingLimit` => `${ADJECTIVES[window]}SpendingLimit`;
export const ruleOf = (window: Window): `${Adjective}_limit` => `${ADJECTIVES[window]}_limit`;

export const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;

export const dayOf = (time: Date): string => time.toISOString().slice(0, 10);
export const startOfDay = (day: string): Date => new Date(`${day}T00:00:00Z`);

/** What one scope has spent and reserved of one asset, in stroops. */
export interface Totals {
  /** The UTC day that `posted` counts, and whose week and month the others do. It only ever advances. */
  period: string;
  posted: bigint;
  postedWeek: bigint;
  postedMonth: bigint;
  postedTotal: bigint;
  /** No less than the last hour's. Nothing leaves it until it is counted afresh. */
  postedHour: bigint;
  /** What is pending. It counts in every window, until it ends. */
  reserved: bigint;
}

export const POSTED = {
  hour: 'postedHour',
  day: 'posted',
  week: 'postedWeek',
  month: 'postedMonth',
  total: 'postedTotal',
} as const;

export const noTotals = (time: Date): Totals => ({
  period: dayOf(time),
  posted: 0n,
  postedWeek: 0n,
  postedMonth: 0n,
  postedTotal: 0n,
  postedHour: 0n,
  reserved: 0n,
});

/** When the window that holds `day` begins anew. */
export function endOf(window: 'day' | 'week' | 'month', day: string): number {
  const start = startOfDay(day);
  if (window === 'month') return Date.UTC(start.getUTCFullYear(), start.getUTCMonth() + 1);
  const days = window === 'day' ? 1 : 7 - ((start.getUTCDay() + 6) % 7);
  return start.getTime() + days * DAY_MS;
}

const share = (window: 'week' | 'month', a: string, b: string): boolean =>
  a === b || endOf(window, a) === endOf(window, b);

/** As they stand at `time`. A clock that has gone back takes no period back. */
export function totalsAt<Row extends Totals>(totals: Row, time: Date): Row {
  const period = dayOf(time);
  if (period <= totals.period) return totals;
  return {
    ...totals,
    period,
    posted: 0n,
    postedWeek: share('week', period, totals.period) ? totals.postedWeek : 0n,
    postedMonth: share('month', period, totals.period) ? totals.postedMonth : 0n,
  };
}

export interface Posting {
  /** When its ledger closed. */
  at: Date;
  spent: bigint;
}

/** Spend counts in the windows in which its ledger closed, which may be over by the time that we learn of it. */
export function withPosting<Row extends Totals>(before: Row, { at, spent }: Posting): Row {
  const totals = totalsAt(before, at);
  const day = dayOf(at);
  return {
    ...totals,
    posted: totals.posted + (day === totals.period ? spent : 0n),
    postedWeek: totals.postedWeek + (share('week', day, totals.period) ? spent : 0n),
    postedMonth: totals.postedMonth + (share('month', day, totals.period) ? spent : 0n),
    postedTotal: totals.postedTotal + spent,
    postedHour: totals.postedHour + greatest(spent, 0n),
  };
}
