import { and, count, eq, ne, not, or, type SQL, sql } from 'drizzle-orm';
import { budgetAccounts } from '../budgets/tables.ts';
import { STATUS } from '../db/agents.ts';
import { one, type Sql } from '../db/database.ts';
import { type Page, type PageRequest, selectPage } from '../db/page.ts';
import { type Agent, agents } from '../db/schema/agents.ts';
import { historyCursors } from '../db/schema/movements.ts';
import { inScope, type Scope } from '../db/scope.ts';
import { LOW_BALANCE } from '../stellar/spendable.ts';

const LIVE = ne(agents.standing, 'deactivated');

/** What may be wrong with an agent, the gravest first. Each is a condition on `agents`. */
const ALARMS = {
  halted: sql`standing = 'paused' and (pause ->> 'code') is distinct from 'paused_by_person'`,
  stuck: sql`agents.id in (select agent_id from intents where status = 'dead_letter')`,
  top_up_failing: sql`agents.id in (select agent_id from top_ups where rule is not null and error is not null)`,
  awaiting_funds: sql`agents.id in (
    select agent_id from intents where status = 'queued' and error ->> 'code' = 'awaiting_funds')`,
  low_balance: sql`agents.id in (select agent_id from top_ups where rule is not null and low)`,
  low_fees: sql`funded_by is null and agents.id in (select agent_id from lanes where spendable < ${LOW_BALANCE})`,
  unfunded: sql`${STATUS} = 'unfunded'`,
  loosening: sql`agents.id in (select agent_id from policy_changes)`,
  paused: sql`standing = 'paused' and pause ->> 'code' = 'paused_by_person'`,
};
export type AlarmKind = keyof typeof ALARMS;
export const ALARM_KINDS = Object.keys(ALARMS) as AlarmKind[];

export interface Alarm {
  kind: AlarmKind;
  count: number;
  /** The first few. */
  agents: { id: string; name: string }[];
}

const NAMED = 3;

export async function readAlarms(db: Sql, scope: Scope): Promise<Alarm[]> {
  const raised = ALARM_KINDS.map((kind) => sql`case when ${ALARMS[kind]} then ${kind}::text end`);
  const rows = await db
    .select({
      kind: sql<AlarmKind>`kind`,
      count: count(),
      agents: sql<Alarm['agents']>`to_jsonb(
        (array_agg(jsonb_build_object('id', agents.id, 'name', name) order by name))[1:${sql.raw(String(NAMED))}])`,
    })
    .from(agents)
    .innerJoin(sql`unnest(array[${sql.join(raised, sql`, `)}]) as kind`, sql`kind is not null`)
    .where(and(inScope(scope), LIVE))
    .groupBy(sql`kind`);
  return ALARM_KINDS.flatMap((kind) => rows.filter((row) => row.kind === kind));
}

export interface Fleet {
  /** Deactivated ones too. */
  ever: number;
  live: number;
  hasTeams: boolean;
}

export async function countFleet(db: Sql, scope: Scope): Promise<Fleet> {
  const rows = await db
    .select({
      ever: count(),
      live: sql`count(*) filter (where ${LIVE})`.mapWith(Number),
      hasTeams: sql<boolean>`coalesce(bool_or(jsonb_exists(tags, 'team')), false)`,
    })
    .from(agents)
    .where(inScope(scope));
  return one(rows);
}

type ByAsset = Map<string, bigint>;
const byAsset = (rows: { asset: string; sum: bigint }[]): ByAsset =>
  new Map(rows.map(({ asset, sum }) => [asset, sum]));

/** As the sweep last read them. An address that an owner has only named may be anyone's. */
export async function sumBalances(db: Sql, scope: Scope): Promise<ByAsset> {
  const rows = await db
    .select({ asset: sql<string>`key`, sum: sql`sum(value::numeric)`.mapWith(BigInt) })
    .from(agents)
    .innerJoin(historyCursors, eq(historyCursors.agentId, agents.id))
    .crossJoinLateral(sql`jsonb_each_text(coalesce(target, checked) -> 'balances')`)
    .where(and(inScope(scope), not(agents.addressUnproved)))
    .groupBy(sql`key`)
    .orderBy(sql`count(*) desc, key`);
  return byAsset(rows);
}

export async function sumReserved(db: Sql, scope: Scope): Promise<ByAsset> {
  const asset = sql<string>`split_part(${budgetAccounts.id}, '/', 2)`;
  const rows = await db
    .select({ asset, sum: sql`sum(reserved)`.mapWith(BigInt) })
    .from(agents)
    .innerJoin(budgetAccounts, eq(budgetAccounts.scope, agents.id))
    .where(inScope(scope))
    .groupBy(asset);
  return byAsset(rows);
}

export interface AgentSearch {
  search?: string | undefined;
  alarm?: AlarmKind | undefined;
}

/** A page shortens an address with an ellipsis. */
const addressPattern = (word: string): string => `${word.replace(/[\\%_]/g, '\\$&').replace('…', '%')}%`;

const isTag = (text: string): SQL =>
  sql`exists (select from jsonb_each_text(tags) where lower(key || ':' || value) = lower(${text}))`;

/** Part of a name or of a tag's value, a whole tag as `team:research`, or the start of an id or an address. */
const hasWord = (word: string): SQL | undefined =>
  or(
    sql`strpos(lower(name), lower(${word})) > 0`,
    sql`exists (select from jsonb_each_text(tags) where strpos(lower(value), lower(${word})) > 0)`,
    isTag(word),
    sql`length(${word}) >= 6 and (starts_with(agents.id, ${word}) or address like ${addressPattern(word)})`,
  );

export function findAgents(
  db: Sql,
  scope: Scope,
  { search, alarm }: AgentSearch,
  page: PageRequest,
): Promise<Page<Agent>> {
  const text = search?.replaceAll(': ', ':');
  // A tag's value may hold spaces.
  const matches = text === undefined ? undefined : or(isTag(text), and(...text.split(/\s+/).map(hasWord)));
  return selectPage(db, agents, and(inScope(scope), alarm && and(LIVE, ALARMS[alarm]), matches), page);
}
