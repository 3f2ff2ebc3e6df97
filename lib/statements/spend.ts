import { and, between, eq, gte, isNull, lte, type SQL, sql } from 'drizzle-orm';
import { formatAmount } from '../core/amount.ts';
import { Refusal } from '../core/refusal.ts';
import type { Failure } from '../core/status.ts';
import { one, type Sql } from '../db/database.ts';
import { readDeployment } from '../db/deployment.ts';
import { agents } from '../db/schema/agents.ts';
import { movements, UNBOOKED } from '../db/schema/movements.ts';
import { chosenAgents, hasTags, type Scope } from '../db/scope.ts';
import { refuseAfterReset } from '../operator/network-reset.ts';
import type { Services } from '../pipeline/services.ts';
import type { Dimension, SpendQuery, SpendReport, SpendRow } from '../wire/reports.ts';
import { findAccounts, hasPaidSince, readOn } from './behind.ts';
import { bookMovements } from './booking.ts';
import { type Period, periodOf } from './period.ts';
import { fitsInReply } from './size.ts';
import { spending } from './tables.ts';

const MAX_ROWS = 50_000;
const BOOKING_SECONDS = 3;

export type SpendFilter = Pick<SpendQuery, 'by' | 'agentId' | 'tag' | 'asset'>;

interface Grouping {
  /** Of a line of `spending`. */
  key: SQL;
  /** What a group shows, once the lines are summed. */
  columns: (key: SQL) => Record<string, SQL>;
}

export function groupingOf(by: Dimension): Grouping {
  switch (by) {
    case 'agent':
      return {
        key: sql`${spending.agentId}`,
        columns: (id) => ({ agent: id, agentName: sql`(select name from agents where id = ${id})` }),
      };
    case 'payee':
      return { key: sql`${spending.payee}`, columns: (payee) => ({ payee }) };
    case 'day':
      return {
        key: sql`(${spending.closedAt} at time zone 'UTC')::date`,
        columns: (day) => ({ day: sql`to_char(${day}, 'YYYY-MM-DD')` }),
      };
    case 'budget':
      return {
        key: sql`budget.id`,
        columns: (id) => ({ budget: sql`(select name from shared_budgets where id = ${id})` }),
      };
    case 'task':
      return {
        key: sql`${spending.taskId}`,
        columns: (id) => ({ task: id, taskName: sql`(select name from tasks where id = ${id})` }),
      };
    default: {
      const name = by.slice('tag:'.length);
      return {
        key: sql`coalesce(${agents.tags} ->> ${name}::text, ${spending.tags} ->> ${name}::text)`,
        columns: (value) => ({ [by]: value }),
      };
    }
  }
}

const columnsOf = (by: Dimension[]): [string, SQL][] =>
  by.flatMap((each, index) => Object.entries(groupingOf(each).columns(sql.raw(`sums.key${index}`))));

const tooLarge = (): Refusal =>
  new Refusal(
    400,
    'report_too_large',
    `A report holds up to ${MAX_ROWS} rows and about 5 MB. Group by less, or choose fewer days or agents.`,
  );

/** A condition on `spending` and `agents`. What moves between an owner's own agents is not spent. */
export function isSpent(
  scope: Scope,
  { from, to }: Period,
  filter: Omit<SpendFilter, 'by'>,
): SQL | undefined {
  const { agentId, tag, asset } = filter;
  const ownerId = scope.ownerId ?? '';
  // An address that an owner has only named may be anyone's.
  const ownAccounts = sql`
    select address from agents where owner_id = ${ownerId} and address is not null and not address_unproved
    union all select contract_address from agents where owner_id = ${ownerId} and contract_address is not null`;
  return and(
    eq(spending.ownerId, ownerId),
    between(spending.closedAt, from, to),
    chosenAgents(scope, { agentId }),
    asset === undefined ? undefined : eq(spending.asset, asset),
    tag && hasTags(sql`(coalesce(${spending.tags}, '{}') || ${agents.tags})`, tag),
    sql`(${spending.recipient} in (${ownAccounts})) is not true`,
  );
}

/** Sums what has been booked, in one query and with no request to the ledger. */
async function sumSpend(tx: Sql, scope: Scope, period: Period, filter: SpendFilter): Promise<SpendRow[]> {
  const { by } = filter;
  const wanted = isSpent(scope, period, filter);
  const keys = by.map((each, index) => sql`${groupingOf(each).key} as ${sql.raw(`key${index}`)}`);
  const sums = sql`(
    select ${sql.join([sql`${spending.asset}`, ...keys], sql`, `)}, sum(${spending.amount}) as amount, count(*) as count
    from ${spending} join ${agents} on ${eq(agents.id, spending.agentId)}
    ${by.includes('budget') ? sql`left join unnest(${spending.budgetIds}) as budget (id) on true` : undefined}
    where ${wanted} group by ${sql.raw(['asset', ...by.map((_, index) => `key${index}`)].join(', '))}
    limit ${MAX_ROWS + 1}) as sums`;
  const columns = columnsOf(by);
  const values = sql<(string | null)[]>`array[${sql.join(
    columns.map(([, value]) => value),
    sql`, `,
  )}]::text[]`;
  // The planner expects nearly as many groups as lines, and would sort the lines where hashing takes half the time.
  await tx.execute(
    sql`select set_config('enable_sort', 'off', true), set_config('jit', 'off', true), set_config('work_mem', '32MB', true)`,
  );
  const rows = await tx
    .select({
      values: values.as('shown'),
      asset: sql<string>`asset`,
      amount: sql`amount`.mapWith(BigInt),
      count: sql`count`.mapWith(Number),
    })
    .from(sums)
    .orderBy(sql`shown, asset`);
  if (rows.length > MAX_ROWS) throw tooLarge();
  return rows.map((row) => ({
    group: Object.fromEntries(columns.map(([name], index) => [name, row.values[index] ?? null])),
    asset: row.asset,
    amount: formatAmount(row.amount),
    count: row.count,
  }));
}

async function countAgentsWith(db: Sql, whose: SQL | undefined, movement: SQL | undefined): Promise<number> {
  const found = await db
    .select({ count: sql`count(distinct ${movements.agentId})`.mapWith(Number) })
    .from(movements)
    .innerJoin(agents, eq(agents.id, movements.agentId))
    .where(and(whose, movement));
  return one(found).count;
}

export async function warningsOf(db: Sql, whose: SQL | undefined, { from, to }: Period): Promise<Failure[]> {
  const behind = await findAccounts(db, and(whose, hasPaidSince(to)));
  const unjudged = await countAgentsWith(
    db,
    whose,
    and(isNull(movements.verdict), between(movements.closedAt, from, to)),
  );
  const gaps = await countAgentsWith(
    db,
    whose,
    and(isNull(movements.hash), gte(movements.closedAt, from), lte(movements.gapSince, to)),
  );
  const warnings: Failure[] = [];
  if (behind.length + unjudged > 0) {
    const message = 'Some recent transactions have not been read and judged yet. Ask again in a few minutes.';
    warnings.push({ code: 'ends_early', message });
  }
  if (gaps > 0) {
    const message = `History is missing for ${gaps} of these agents, and so is what they paid meanwhile. Their statements say when.`;
    warnings.push({ code: 'gap', message });
  }
  return warnings;
}

export async function reportSpend(services: Services, scope: Scope, query: SpendQuery): Promise<SpendReport> {
  const db = services.db.sql;
  const deployment = await readDeployment(db);
  const period = periodOf(query, deployment.now);
  const { from, to } = period;
  refuseAfterReset(deployment, to);
  const whose = chosenAgents(scope, { agentId: query.agentId });
  await readOn(services, await findAccounts(db, and(whose, hasPaidSince(to))));
  // Before the booking, so that whatever they do not warn of has been judged, and is booked by it.
  const warnings = await warningsOf(db, whose, period);
  const { now } = await readDeployment(db);
  await bookMovements(services, BOOKING_SECONDS);
  if (
    await countAgentsWith(
      db,
      whose,
      and(UNBOOKED, between(movements.closedAt, from, to), lte(movements.judgedAt, now)),
    )
  ) {
    const detail =
      'Purser is still adding up this period’s history, as it does after an upgrade or an outage.';
    throw new Refusal(503, 'catching_up', detail, { retryAfterSeconds: 5 });
  }
  const report = {
    from: from.toISOString(),
    to: to.toISOString(),
    columns: columnsOf(query.by).map(([name]) => name),
    warnings,
    data: await services.db.transaction((tx) => sumSpend(tx, scope, period, query)),
  };
  if (!fitsInReply(JSON.stringify(report))) throw tooLarge();
  return report;
}
