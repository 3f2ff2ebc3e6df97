import { and, count, desc, eq, inArray, sql } from 'drizzle-orm';
import { formatAmount, toStroops } from '../core/amount.ts';
import { XLM } from '../core/asset.ts';
import { hashOf } from '../core/hash.ts';
import type { Sql } from '../db/database.ts';
import { readDeployment } from '../db/deployment.ts';
import { before, mapPage, type Page, type PageRequest, selectPage, toPage } from '../db/page.ts';
import { agents } from '../db/schema/agents.ts';
import { chosenAgents, type Scope } from '../db/scope.ts';
import { readPolicy } from '../db/policies.ts';
import { jsonRows, toJson } from '../db/rows.ts';
import type { Services } from '../pipeline/services.ts';
import { addressOfAccount } from '../settlement/history/accounts.ts';
import { enqueue } from '../webhooks/outbox.ts';
import { ownedBy } from '../webhooks/webhooks.ts';
import type { WebhookEvent } from '../wire/events.ts';
import type { DepositView } from '../wire/reports.ts';
import type { Line } from './lines.ts';
import { type Deposit, deposits } from './tables.ts';

/** Anyone can send less than this for next to nothing. */
const SMALL = toStroops('1');
const EVENTS_PER_RATION = 30;

const DEPOSIT_ROWS = jsonRows(deposits);

function depositView(deposit: Deposit): DepositView {
  const { id, agentId, account, asset, amount, sender, memo, txHash, ledger, closedAt } = deposit;
  return {
    id,
    agentId,
    account,
    asset,
    amount: formatAmount(amount),
    from: sender,
    memo,
    txHash,
    ledger,
    time: closedAt.toISOString(),
  };
}

export const listDeposits = async (db: Sql, agentId: string, page: PageRequest): Promise<Page<DepositView>> =>
  mapPage(await selectPage(db, deposits, eq(deposits.agentId, agentId), page), depositView);

/** Of all the agents in reach, or of one. They are indexed by agent, so it takes each agent's newest. */
export async function findDeposits(
  db: Sql,
  scope: Scope,
  agentId: string | undefined,
  page: PageRequest,
): Promise<Page<DepositView & { agentName: string }>> {
  const ofAgent = db
    .select({ id: deposits.id, serial: deposits.serial })
    .from(deposits)
    .where(and(eq(deposits.agentId, agents.id), before(deposits.serial, page)))
    .orderBy(desc(deposits.serial))
    .limit(page.limit + 1)
    .as('of_agent');
  const newest = db
    .select({ id: ofAgent.id })
    .from(agents)
    .crossJoinLateral(ofAgent)
    .where(chosenAgents(scope, { agentId }))
    .orderBy(desc(ofAgent.serial))
    .limit(page.limit + 1);
  const found = await db
    .select({ deposit: deposits, agentName: agents.name })
    .from(deposits)
    .innerJoin(agents, eq(agents.id, deposits.agentId))
    .where(inArray(deposits.id, newest))
    .orderBy(desc(deposits.serial));
  return mapPage(
    toPage(found, page, ({ deposit }) => deposit.serial),
    ({ deposit, agentName }) => ({ ...depositView(deposit), agentName }),
  );
}

/**
 * Null for a deposit that is always an event. An owner's small ones have a ration for each hour of the ledger's
 * time, so that an outage takes none away, and for each asset and power of ten, so that dust crowds out only dust.
 */
async function rationOf(tx: Sql, { agent, asset, amount, movement }: Line): Promise<string | null> {
  const isAllowed = asset === XLM || (await readPolicy(tx, agent)).allowedAssets.includes(asset);
  if (isAllowed && amount >= SMALL) return null;
  const hour = movement.closedAt.toISOString().slice(0, 13);
  return [agent.ownerId, hour, isAllowed ? `${asset} ${String(amount).length}` : 'other'].join(' ');
}

async function readUsed(tx: Sql, rations: string[]): Promise<Map<string | null, number>> {
  if (rations.length === 0) return new Map();
  const rows = await tx
    .select({ ration: deposits.ration, used: count() })
    .from(deposits)
    .where(inArray(deposits.ration, [...new Set(rations)]))
    .groupBy(deposits.ration);
  return new Map(rows.map(({ ration, used }) => [ration, used]));
}

function depositOf({ agent, movement, line, asset, amount, counterparty }: Line, txHash: string): Deposit {
  const { memo, ledger, closedAt } = movement;
  const account = addressOfAccount({ agent, account: movement.account });
  const id = `dep_${hashOf('purser/deposit/1', [agent.id, account, txHash, line]).slice(0, 32)}`;
  return {
    id,
    agentId: agent.id,
    account,
    asset,
    amount,
    sender: counterparty,
    memo,
    txHash,
    ledger,
    closedAt,
    ration: null,
  };
}

/**
 * Lists the deposits among these lines and fills the outbox. It gives the sends to make after the commit. They are
 * kept off the activity chain, which nobody can shorten and no stranger may lengthen.
 */
export async function bookDeposits(
  services: Services,
  tx: Sql,
  lines: Line[],
): Promise<(() => Promise<void>)[]> {
  const found: { line: Line; deposit: Deposit; ration: string | null }[] = [];
  for (const line of lines) {
    if (line.kind === 'deposit' && line.movement.hash !== null)
      found.push({ line, deposit: depositOf(line, line.movement.hash), ration: await rationOf(tx, line) });
  }
  if (found.length === 0) return [];

  const used = await readUsed(
    tx,
    found.flatMap(({ ration }) => ration ?? []),
  );
  const eventsByOwner = new Map<string, WebhookEvent[]>();
  for (const { line, deposit, ration } of found.filter(({ line }) => line.movement.booking === 'due')) {
    if (ration !== null) {
      const before = used.get(ration) ?? 0;
      if (before >= EVENTS_PER_RATION) continue;
      used.set(ration, before + 1);
      deposit.ration = ration;
    }
    const { id: agentId, name: agentName, ownerId, chainLength: sequence } = line.agent;
    const data = { agentId, agentName, sequence, txHash: deposit.txHash, deposit: depositView(deposit) };
    const event = { type: 'deposit.received', timestamp: data.deposit.time, data } as const;
    if (!eventsByOwner.get(ownerId)?.push(event)) eventsByOwner.set(ownerId, [event]);
  }
  const rows = toJson(found.map(({ deposit }) => deposit));
  await tx.execute(sql`${DEPOSIT_ROWS.save(sql`${rows}`)} on conflict do nothing`);

  const { now } = await readDeployment(tx);
  const sends = [];
  for (const [ownerId, events] of eventsByOwner)
    sends.push(...(await enqueue(services, tx, now, events, ownedBy(ownerId))));
  return sends;
}
