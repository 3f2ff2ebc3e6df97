import { and, desc, inArray } from 'drizzle-orm';
import { formatAmount } from '../core/amount.ts';
import { STATUS, statusOf } from '../db/agents.ts';
import { readDeployment } from '../db/deployment.ts';
import { mapPage, type Page, selectPage } from '../db/page.ts';
import { type Agent, agents } from '../db/schema/agents.ts';
import { type HistoryCursor, historyCursors } from '../db/schema/movements.ts';
import { chosenAgents, type Scope } from '../db/scope.ts';
import { refuseAfterReset } from '../operator/network-reset.ts';
import type { Services } from '../pipeline/services.ts';
import { accountsOf } from '../settlement/history/accounts.ts';
import type { AgentBalances, BalancesQuery } from '../wire/reports.ts';
import { findAccounts, hasPaidSince, readOn } from './behind.ts';
import { assetsOf, heldByOf } from './statement.ts';

function balancesOf(agent: Agent, cursors: HistoryCursor[]): AgentBalances {
  const read = accountsOf(agent).flatMap((watched) => {
    const cursor = cursors.find(
      ({ agentId, account }) => agentId === agent.id && account === watched.account,
    );
    // A target is the ledger's own word too, and is newer.
    const checked = cursor?.target ?? cursor?.checked;
    return cursor && checked ? { watched, cursor: { ...cursor, checked } } : [];
  });
  const isWhole = read.length === accountsOf(agent).length;
  return {
    agentId: agent.id,
    agentName: agent.name,
    status: statusOf(agent),
    tags: agent.tags,
    asOf: isWhole
      ? new Date(Math.min(...read.map(({ cursor }) => cursor.checked.time)) * 1000).toISOString()
      : null,
    balances: read.flatMap(({ watched, cursor }) =>
      assetsOf(cursor).map((asset) => ({
        asset,
        balance: formatAmount(BigInt(cursor.checked.balances[asset] ?? 0)),
        ...heldByOf(watched),
      })),
    ),
  };
}

/** As the sweep last read them, since Horizon would take a request for each agent. */
export async function listBalances(
  services: Services,
  scope: Scope,
  query: BalancesQuery,
): Promise<Page<AgentBalances>> {
  const db = services.db.sql;
  const deployment = await readDeployment(db);
  refuseAfterReset(deployment);
  const wanted = and(chosenAgents(scope, query), query.status && inArray(STATUS, [query.status]));
  const page = await selectPage(db, agents, wanted, query);
  const ids = page.data.map(({ id }) => id);
  await readOn(
    services,
    await findAccounts(db, inArray(agents.id, ids), [desc(hasPaidSince(deployment.now))]),
  );
  const cursors = await db.select().from(historyCursors).where(inArray(historyCursors.agentId, ids));
  return mapPage(page, (agent) => balancesOf(agent, cursors));
}
