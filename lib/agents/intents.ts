import { and, desc, eq, gt, gte, inArray, isNotNull, lt, not, or, type SQL, sql } from 'drizzle-orm';
import { unionAll } from 'drizzle-orm/pg-core';
import { startOfDay } from '../policy/windows.ts';
import type { IntentStatus } from '../core/status.ts';
import type { Tags } from '../core/tags.ts';
import { addSeconds, type Sql } from '../db/database.ts';
import { IS_SYSTEM_INTENT, MADE_BY_PURSER, STORED_LEGS } from '../db/kinds.ts';
import { before, type Page, type PageRequest, toPage } from '../db/page.ts';
import { type Agent, agents } from '../db/schema/agents.ts';
import { type ApprovalRecord, approvals } from '../db/schema/approvals.ts';
import { attempts } from '../db/schema/attempts.ts';
import { batches } from '../db/schema/batches.ts';
import { CONFIRMED, intents, type StoredIntent } from '../db/schema/intents.ts';
import { chosenAgents, hasTags, inScope, type Scope } from '../db/scope.ts';
import type { Asked } from '../pipeline/approvals/asked.ts';
import { hasWords } from './intent-search.ts';

export interface Listed {
  stored: StoredIntent;
  agentName: string;
}

export interface IntentFilter {
  agent?: string | undefined;
  status?: IntentStatus | undefined;
  reference?: string | undefined;
  /** Each is its agent's or, where the agent has none of that name, its own. */
  tag?: Tags | undefined;
  /** UTC days, both included. */
  from?: string | undefined;
  to?: string | undefined;
  search?: string | undefined;
  /** For a short list, from which a day's anchors would push the payments. A system intent that went wrong stays. */
  hideRoutine?: boolean;
}

const ROUTINE = sql`${intents.status} = 'confirmed' and ${MADE_BY_PURSER}`;

const matches = ({ status, reference, from, to, search, hideRoutine }: IntentFilter): SQL | undefined =>
  and(
    reference === undefined ? undefined : eq(intents.reference, reference),
    status && eq(intents.status, status),
    from ? gte(intents.createdAt, startOfDay(from)) : undefined,
    to ? lt(sql`${intents.createdAt} - interval '24 hours'`, startOfDay(to).toISOString()) : undefined,
    search ? hasWords(search) : undefined,
    hideRoutine ? sql`not (${ROUTINE})` : undefined,
  );

/** Those that have the tags only with the help of their own. */
function byOwnTags(wanted: Tags): SQL | undefined {
  const own = sql`(${intents.intent} -> 'tags')`;
  return and(
    // What the index can answer.
    isNotNull(own),
    or(...Object.entries(wanted).map(([name, value]) => hasTags(own, { [name]: value }))),
    not(hasTags(agents.tags, wanted)),
    hasTags(sql`(${own} || ${agents.tags})`, wanted),
  );
}

export async function findIntents(
  db: Sql,
  scope: Scope,
  filter: IntentFilter,
  page: PageRequest,
): Promise<Page<Listed>> {
  const { agent: agentId, tag } = filter;
  const wanted = and(matches(filter), before(intents.serial, page));
  // Intents are indexed by agent: take each agent's newest, and not a sort of all that the owner ever had.
  const ofAgent = db
    .select({ id: intents.id, serial: intents.serial })
    .from(intents)
    .where(and(eq(intents.agentId, agents.id), wanted))
    .orderBy(desc(intents.serial))
    .limit(page.limit + 1)
    .as('of_agent');
  const newest = db
    .select({ id: ofAgent.id })
    .from(agents)
    .crossJoinLateral(ofAgent)
    .where(chosenAgents(scope, { agentId, tag }))
    .orderBy(desc(ofAgent.serial))
    .limit(page.limit + 1);
  const tagged =
    tag &&
    db
      .select({ id: intents.id })
      .from(intents)
      .innerJoin(agents, eq(agents.id, intents.agentId))
      .where(and(chosenAgents(scope, { agentId }), wanted, byOwnTags(tag)))
      .orderBy(desc(intents.serial))
      .limit(page.limit + 1);
  const found = await db
    .select({ stored: intents, agentName: agents.name })
    .from(intents)
    .innerJoin(agents, eq(agents.id, intents.agentId))
    .where(inArray(intents.id, tagged ? unionAll(newest, tagged) : newest))
    .orderBy(desc(intents.serial));
  return toPage(found, page, ({ stored }) => stored.serial);
}

/** It stops counting at `most`. */
export function countIntents(db: Sql, scope: Scope, filter: IntentFilter, most: number): Promise<number> {
  const ofAgent = db
    .select({ id: intents.id })
    .from(intents)
    .where(and(eq(intents.agentId, agents.id), matches(filter)))
    .limit(most)
    .as('of_agent');
  const found = db
    .select({ id: ofAgent.id })
    .from(agents)
    .crossJoinLateral(ofAgent)
    .where(chosenAgents(scope, { agentId: filter.agent }));
  return db.$count(sql`(${found.limit(most)}) as found`);
}

export interface Waiting {
  asked: Asked;
  agent: Agent;
  approval: ApprovalRecord;
}

/** Oldest first: a new request joins the end, and moves nothing that someone is about to tap. */
export async function findWaiting(db: Sql, scope: Scope, page: PageRequest): Promise<Page<Waiting>> {
  const found = await db
    .select({ approval: approvals, intent: intents, batch: batches, agent: agents })
    .from(approvals)
    .leftJoin(intents, eq(intents.id, approvals.intentId))
    .leftJoin(batches, eq(batches.id, approvals.batchId))
    .innerJoin(agents, eq(agents.id, approvals.agentId))
    .where(
      and(
        eq(approvals.ownerId, scope.ownerId ?? ''),
        sql`${approvals.status} = 'pending'`,
        inScope(scope),
        gt(approvals.serial, page.cursor ?? 0),
      ),
    )
    .orderBy(approvals.serial)
    .limit(page.limit + 1);
  const waiting = found.flatMap(({ intent, batch, ...rest }) => {
    const asked = intent ?? batch;
    return asked ? [{ ...rest, asked }] : [];
  });
  return toPage(waiting, page, ({ approval }) => approval.serial);
}

export interface DaySpend {
  day: Date;
  stroops: bigint;
}

/** By asset, what drew on the budget on each of the `days` UTC days up to `today`. Assets with nothing are left out. */
export async function readDailySpend(
  db: Sql,
  agentId: string,
  today: Date,
  days: number,
): Promise<Map<string, DaySpend[]>> {
  const first = addSeconds(today, (1 - days) * 86_400);
  // A payment that a reconciliation found has no attempt.
  const settledAt = sql`coalesce(${attempts.closedAt}, ${intents.updatedAt})`;
  const dayNumber = sql`floor(extract(epoch from ${settledAt}) / 86400)`.mapWith(Number);
  const asset = sql<string>`coalesce(outflow->'payWith'->>'asset', outflow->>'asset')`;
  const totals = await db
    .select({
      asset,
      dayNumber,
      stroops:
        sql`sum(coalesce(${intents.cost}, replace(coalesce(outflow->'payWith'->>'max', outflow->>'amount'), '.', '')::numeric))`.mapWith(
          BigInt,
        ),
    })
    .from(intents)
    .leftJoin(attempts, and(eq(attempts.id, intents.attemptId), eq(attempts.outcome, 'succeeded')))
    .crossJoinLateral(sql`jsonb_array_elements(${STORED_LEGS}) outflow`)
    .where(
      and(
        eq(intents.agentId, agentId),
        CONFIRMED,
        gte(intents.updatedAt, first),
        sql`not (${IS_SYSTEM_INTENT}) and (outflow->>'amount')::numeric > 0`,
        sql`${settledAt} >= ${first.toISOString()}`,
      ),
    )
    .groupBy(asset, dayNumber)
    .orderBy(asset);
  const byAsset = new Map<string, DaySpend[]>();
  for (const total of totals) {
    const series =
      byAsset.get(total.asset) ??
      Array.from({ length: days }, (_, index) => ({ day: addSeconds(first, index * 86_400), stroops: 0n }));
    const entry = series[total.dayNumber - first.getTime() / 86_400_000];
    if (entry) entry.stroops = total.stroops;
    byAsset.set(total.asset, series);
  }
  return byAsset;
}
