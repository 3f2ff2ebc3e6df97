import { and, eq, inArray, ne, type SQL, sql, type SQLWrapper } from 'drizzle-orm';
import { sha256 } from '../core/hash.ts';
import type { Tags } from '../core/tags.ts';
import { one, type Sql } from './database.ts';
import { agents } from './schema/agents.ts';
import { approvals } from './schema/approvals.ts';

/** Whose rows a list may show. Null `agentIds` means all of the owner's agents. */
export interface Scope {
  ownerId: string | null;
  agentIds: readonly string[] | null;
}

/** A condition on `agents`. The operator owns none. */
export const inScope = ({ ownerId, agentIds }: Scope): SQL | undefined =>
  and(eq(agents.ownerId, ownerId ?? ''), agentIds ? inArray(agents.id, agentIds) : undefined);

export const approvalsInScope = ({ ownerId, agentIds }: Scope): SQL | undefined =>
  and(eq(approvals.ownerId, ownerId ?? ''), agentIds ? inArray(approvals.agentId, agentIds) : undefined);

export interface AgentFilter {
  agentId?: string | undefined;
  tag?: Tags | undefined;
}

export const hasTags = (tags: SQLWrapper, wanted: Tags): SQL =>
  sql`${tags} @> ${JSON.stringify(wanted)}::text::jsonb`;

/** A condition on `agents`. */
export const chosenAgents = (scope: Scope, { agentId, tag }: AgentFilter): SQL | undefined =>
  and(
    inScope(scope),
    agentId === undefined ? undefined : eq(agents.id, agentId),
    tag && hasTags(agents.tags, tag),
  );

export type AgentChoice = readonly [id: string, name: string];

export async function agentChoices(db: Sql, scope: Scope, which?: SQL): Promise<AgentChoice[]> {
  const found = await db
    .select({ id: agents.id, name: agents.name })
    .from(agents)
    .where(and(inScope(scope), which))
    .orderBy(agents.name, agents.serial);
  return found.map(({ id, name }) => [id, name]);
}

/** Those that can still be given a payment or an approver. */
export const liveAgentChoices = (db: Sql, scope: Scope): Promise<AgentChoice[]> =>
  agentChoices(db, scope, ne(agents.standing, 'deactivated'));

export const countPending = async (db: Sql, scope: Scope): Promise<number> =>
  db.$count(approvals, and(approvalsInScope(scope), sql`${approvals.status} = 'pending'`));

/** For what no agent's chain records: deposits, sessions, health, and "3 minutes ago". */
const REFRESH_ANYWAY_MS = 30_000;

/** Changes when a page may have. Whatever happens to an agent lengthens its chain, so this is one cheap read. */
export async function readPulse(db: Sql, scope: Scope, killSwitch: boolean, now: Date): Promise<string> {
  const { records } = one(
    await db
      .select({ records: sql<string | null>`sum(${agents.chainLength})` })
      .from(agents)
      .where(inScope(scope)),
  );
  return sha256(`${records}/${killSwitch}/${Math.floor(now.getTime() / REFRESH_ANYWAY_MS)}`);
}
