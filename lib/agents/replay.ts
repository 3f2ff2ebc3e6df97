import { desc, eq, sql } from 'drizzle-orm';
import { anyOf } from '../budgets/accounts.ts';
import { readTree, withParents } from '../budgets/shared.ts';
import { reservations } from '../budgets/tables.ts';
import { readChains, taskIdOf } from '../budgets/tasks.ts';
import type { Sql } from '../db/database.ts';
import { readPolicy } from '../db/policies.ts';
import type { Agent } from '../db/schema/agents.ts';
import { intents } from '../db/schema/intents.ts';
import { callFactsFor } from '../pipeline/call-facts.ts';
import type { Services } from '../pipeline/services.ts';
import { type AccountPosting, type Change, type PastIntent, replay } from '../policy/replay.ts';
import type { Policy } from '../policy/schema.ts';
import { accountId, type Scope } from '../policy/scopes.ts';
import { HOUR_MS } from '../policy/windows.ts';
import { assertBudgetsExist } from './policy-changes.ts';

type Past = PastIntent & { id: string; keyId: string | null };

/** Oldest first. `truncated` says that the agent has older intents than these. */
async function readHistory(
  db: Sql,
  agentId: string,
  newest: number,
): Promise<{ history: Past[]; truncated: boolean }> {
  const { id, keyId, intent, status, decision, untrustedValues, fee, cost, createdAt, updatedAt } = intents;
  const rows = await db
    .select({ id, keyId, intent, status, decision, untrustedValues, fee, cost, createdAt, updatedAt })
    .from(intents)
    .where(eq(intents.agentId, agentId))
    .orderBy(desc(intents.serial))
    .limit(newest + 1);
  return { history: rows.slice(0, newest).toReversed(), truncated: rows.length > newest };
}

/** What these budgets paid for other intents, summed between the moments at which any of `history` could tell. */
async function othersSpend(db: Sql, budgets: Scope[], history: Past[]): Promise<AccountPosting[]> {
  const ids = budgets.flatMap(({ id, limits }) => Object.keys(limits).map((asset) => accountId(id, asset)));
  if (ids.length === 0 || history.length === 0) return [];
  const moments = history.flatMap(({ createdAt }) => [+createdAt + 1, +createdAt + 1 - HOUR_MS]);
  const edges = `{${moments.toSorted((a, b) => a - b).join()}}`;
  const replayed = JSON.stringify(history.map(({ id }) => id));
  return db
    .select({
      accountId: reservations.accountId,
      at: sql`max(posted_at)`.mapWith((value: string) => new Date(value)),
      spent: sql`sum(spent)`.mapWith(BigInt),
    })
    .from(reservations)
    .where(
      sql`account_id = ${anyOf(sql`${JSON.stringify(ids)}`)} and posted_at is not null
        and holder not in (select json_array_elements_text(${replayed}::text::json))`,
    )
    .groupBy(
      sql`account_id, period, width_bucket((extract(epoch from posted_at) * 1000)::bigint, ${edges}::text::bigint[])`,
    );
}

/** The agent's `newest` intents under a draft, with today's shared budgets and what others really spent of them. */
export async function replayDraft(
  services: Services,
  agent: Agent,
  draft: Policy,
  newest: number,
): Promise<{ replayed: number; truncated: boolean; changes: Change<Past>[] }> {
  const db = services.db.sql;
  const tree = await readTree(db, agent.ownerId);
  assertBudgetsExist(tree, draft);
  const budgetsOf = ({ budgets = [] }: Policy): Scope[] =>
    withParents(
      tree,
      budgets.filter((name) => tree.byName.has(name)),
    );
  const inForce = await readPolicy(db, agent);
  const { history, truncated } = await readHistory(db, agent.id, newest);
  const chains = await readChains(db, [...new Set(history.flatMap((past) => taskIdOf(past) ?? []))]);
  const facts = {
    capabilities: agent.capabilities,
    call: await callFactsFor(
      services,
      agent,
      history.map(({ intent }) => intent),
    ),
    budgetsOf,
    others: await othersSpend(db, [inForce, draft].flatMap(budgetsOf), history),
  };
  const withTasks = history.map((past) => ({ ...past, tasks: chains.get(past.keyId ?? '') ?? [] }));
  return { replayed: history.length, truncated, changes: replay({ inForce, draft }, facts, withTasks) };
}
