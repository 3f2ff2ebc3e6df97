import { and, eq, sql } from 'drizzle-orm';
import { addSeconds, type Sql } from '../db/database.ts';
import { agents } from '../db/schema/agents.ts';
import type { Scope } from '../db/scope.ts';
import { dayOf, startOfDay } from '../policy/windows.ts';
import type { Period } from '../statements/period.ts';
import { groupingOf, isSpent } from '../statements/spend.ts';
import { spending } from '../statements/tables.ts';
import type { Dimension } from '../wire/reports.ts';

export const TREND_DAYS = 30;
const DAY_SECONDS = 86_400;

/** The rest are summed as one, so that a trend's size does not grow with the payees. */
const NAMED = 5;

export interface Series {
  /** An agent's id, a payee's name or address, or a tag's value. Null where there is none, and for the rest. */
  key: string | null;
  name: string | null;
  isRest: boolean;
  /** Stroops, a day each, the oldest first. */
  days: bigint[];
}

export interface Trend {
  payments: number;
  /** The largest first. */
  series: Series[];
}

export function trendPeriod(now: Date): Period {
  const from = addSeconds(startOfDay(dayOf(now)), (1 - TREND_DAYS) * DAY_SECONDS);
  return { from, to: addSeconds(from, TREND_DAYS * DAY_SECONDS - 1) };
}

/** By asset, the one with most payments first. It holds what a spend report would, once that has been booked. */
export async function readTrends(
  db: Sql,
  scope: Scope,
  period: Period,
  by: Dimension,
  budgetId?: string,
): Promise<Map<string, Trend>> {
  const wanted = and(
    isSpent(scope, period, {}),
    budgetId === undefined ? undefined : sql`${budgetId} = any(${spending.budgetIds})`,
  );
  const sums = sql`
    select ${spending.asset}, ${groupingOf(by).key} as key, ${groupingOf('day').key} as day,
      sum(${spending.amount}) as amount, count(*) as payments
    from ${spending} join ${agents} on ${eq(agents.id, spending.agentId)} where ${wanted} group by 1, 2, 3`;
  const placed = sql`
    select *, least(dense_rank() over (partition by asset order by total desc, key), ${NAMED + 1}) as place
    from (select *, sum(amount) over (partition by asset, key) as total from (${sums}) as sums) as totalled`;
  const rows = await db
    .select({
      asset: sql<string>`asset`,
      place: sql`place`.mapWith(Number),
      key: sql<string | null>`key`,
      name: sql<string | null>`${by === 'agent' ? sql`(select name from agents where id = key)` : sql`key`}`,
      day: sql`day - ${dayOf(period.from)}::date`.mapWith(Number),
      amount: sql`amount`.mapWith(BigInt),
      payments: sql`payments`.mapWith(Number),
    })
    .from(
      sql`(select asset, place, day, min(key) filter (where place <= ${NAMED}) as key, sum(amount) as amount,
        sum(payments) as payments from (${placed}) as placed group by 1, 2, 3) as folded`,
    )
    .orderBy(sql`sum(payments) over (partition by asset) desc, asset, place`);

  const trends = new Map<string, Trend>();
  for (const { asset, place, key, name, day, amount, payments } of rows) {
    const trend = trends.get(asset) ?? { payments: 0, series: [] };
    trends.set(asset, trend);
    trend.payments += payments;
    const days = (): bigint[] => Array<bigint>(TREND_DAYS).fill(0n);
    (trend.series[place - 1] ??= { key, name, isRest: place > NAMED, days: days() }).days[day] = amount;
  }
  return trends;
}
