import { and, type Column, desc, eq, exists, or, sql, type SQL } from 'drizzle-orm';
import type { IntentStatus } from '../core/status.ts';
import type { Tags } from '../core/tags.ts';
import type { ApprovalStatus } from '../wire/approvals.ts';
import type { Sql } from './database.ts';
import { before, type Page, type PageRequest, selectPage, toPage } from './page.ts';
import { activity } from './schema/activity.ts';
import { type Agent, agents } from './schema/agents.ts';
import { type ApprovalRecord, approvals } from './schema/approvals.ts';
import { batches } from './schema/batches.ts';
import { intents, type StoredIntent } from './schema/intents.ts';
import type { ActivityRecord } from './chain.ts';
import { type AgentFilter, approvalsInScope, chosenAgents, hasTags, type Scope } from './scope.ts';

const matching = (column: Column, wanted: string | undefined): SQL | undefined =>
  wanted === undefined ? undefined : eq(column, wanted);

export const listAgents = (db: Sql, scope: Scope, page: PageRequest & AgentFilter): Promise<Page<Agent>> =>
  selectPage(db, agents, chosenAgents(scope, page), page);

const OWN_TAGS = sql`coalesce(${intents.intent} -> 'tags', '{}')`;

export async function listIntents(
  db: Sql,
  filter: {
    agentId?: string;
    status?: IntentStatus | undefined;
    reference?: string | undefined;
    tag?: Tags | undefined;
    keyId?: string | undefined;
  },
  page: PageRequest,
): Promise<Page<StoredIntent>> {
  const agentTags = db
    .select({ tags: agents.tags })
    .from(agents)
    .where(eq(agents.id, filter.agentId ?? intents.agentId));
  const wanted = and(
    matching(intents.agentId, filter.agentId),
    matching(intents.keyId, filter.keyId),
    matching(intents.status, filter.status),
    matching(intents.reference, filter.reference),
    filter.tag && hasTags(sql`(${OWN_TAGS} || ${agentTags})`, filter.tag),
  );
  return selectPage(db, intents, wanted, page);
}

export interface ApprovalFilter {
  agentId?: string | undefined;
  intentId?: string | undefined;
  reference?: string | undefined;
  status?: ApprovalStatus | undefined;
}

export async function listApprovals(
  db: Sql,
  scope: Scope,
  page: PageRequest & ApprovalFilter,
): Promise<Page<ApprovalRecord>> {
  const { agentId, intentId, reference, status } = page;
  const ofIntent = and(eq(intents.id, approvals.intentId), matching(intents.reference, reference));
  const ofBatch = and(eq(batches.id, approvals.batchId), matching(batches.reference, reference));
  const wanted = and(
    matching(approvals.agentId, agentId),
    intentId === undefined
      ? undefined
      : or(eq(approvals.intentId, intentId), eq(approvals.batchId, intentId)),
    matching(approvals.status, status),
    reference === undefined
      ? undefined
      : or(
          exists(db.select({ id: intents.id }).from(intents).where(ofIntent)),
          exists(db.select({ id: batches.id }).from(batches).where(ofBatch)),
        ),
  );
  return selectPage(db, approvals, and(approvalsInScope(scope), wanted), page);
}

export async function listActivity(db: Sql, chain: string, page: PageRequest): Promise<Page<ActivityRecord>> {
  const rows = await db
    .select({ record: activity.record })
    .from(activity)
    .where(and(eq(activity.chain, chain), before(activity.sequence, page)))
    .orderBy(desc(activity.sequence))
    .limit(page.limit + 1);
  return toPage(
    rows.map(({ record }) => record),
    page,
    ({ sequence }) => sequence,
  );
}
