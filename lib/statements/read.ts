import { and, between, eq, gt, gte, isNull, lte } from 'drizzle-orm';
import { dayOf } from '../budgets/budget.ts';
import { formatAmount } from '../core/amount.ts';
import { XLM } from '../core/asset.ts';
import { Refusal } from '../core/refusal.ts';
import type { Failure } from '../core/status.ts';
import type { Sql } from '../db/database.ts';
import { readDeployment } from '../db/deployment.ts';
import { checkedOf, findCursor, IS_CLOSED, sumMovements } from '../db/movements.ts';
import { type Agent, agents } from '../db/schema/agents.ts';
import { type HistoryCursor, historyCursors, movements } from '../db/schema/movements.ts';
import { ownerIdOf, reachAgent, type RequestContext } from '../http/context.ts';
import { refuseAfterReset } from '../operator/network-reset.ts';
import type { Services } from '../pipeline/services.ts';
import { accountsOf, type Watched } from '../settlement/history/accounts.ts';
import type { AssetStatement, PeriodInput, Statement } from '../wire/statements.ts';
import { judgeMovements } from './history/drift.ts';
import { catchUp } from './history/watch.ts';
import { assetStatement, readEntries } from './lines.ts';
import { readPayeeNames } from './payees.ts';

// Lambda cannot answer with more than 6 MB, and its JSON escapes each quote.
const MAX_TRANSACTIONS = 5000;
const MAX_BYTES = 4_500_000;
const MAX_AGENTS = 500;
const CATCH_UP_SECONDS = 5;

interface Period {
  from: Date;
  to: Date;
}

function periodOf(input: PeriodInput, now: Date): Period {
  const { to = dayOf(now), from = `${to.slice(0, 7)}-01` } = input;
  const period = { from: new Date(from), to: new Date(to.includes('T') ? to : `${to}T23:59:59Z`) };
  if (period.from > period.to) throw new Refusal(400, 'invalid_request', 'from: must not be after "to".');
  return period;
}

/** Refuses rather than cut it short: a part of the books must not pass for the whole. */
const tooLarge = (): Refusal =>
  new Refusal(
    400,
    'statement_too_large',
    `A statement holds up to ${MAX_AGENTS} agents, ${MAX_TRANSACTIONS} transactions and ${MAX_BYTES / 1e6} MB. Choose a shorter period, or one agent.`,
  );

async function warningsOf(
  db: Sql,
  { standing }: Agent,
  cursor: HistoryCursor,
  { from, to }: Period,
): Promise<Failure[]> {
  const { since, checked } = cursor;
  const gaps = await db
    .select()
    .from(movements)
    .where(
      and(
        checkedOf(cursor, checked.ledger),
        isNull(movements.hash),
        gte(movements.closedAt, from),
        lte(movements.gapSince, to),
      ),
    )
    .orderBy(movements.ledger);
  const warnings = gaps.map(({ gapSince, closedAt }) => ({
    code: 'gap',
    message: `History is missing between ${gapSince?.toISOString()} and ${closedAt.toISOString()}. Its net effect is booked at the end of that time.`,
  }));
  if (since && since > from)
    warnings.push({ code: 'starts_late', message: `This account’s books begin at ${since.toISOString()}.` });
  const through = new Date(checked.time * 1000);
  const closed = standing === 'deactivated' && Object.values(checked.balances).every((held) => held === '0');
  if (through <= to && !closed)
    warnings.push({
      code: 'ends_early',
      message: `The ledger has been read up to ${through.toISOString()}, so lines may yet be added.`,
    });
  return warnings;
}

interface AccountBooks {
  through: number | null;
  warnings: Failure[];
  data: AssetStatement[];
  transactions: number;
}

/** The closing balance is the ledger's own at the checkpoint, less all that has moved since the period. */
async function booksOf(
  services: Services,
  { agent, account }: Watched,
  period: Period,
  room: number,
): Promise<AccountBooks> {
  const db = services.db.sql;
  const { from, to } = period;
  const cursor = await findCursor(db, { agentId: agent.id, account });
  if (!cursor || Object.keys(cursor.checked.balances).length === 0) {
    const message =
      agent.funded || account === 'contract'
        ? 'Its history has not been read yet. Ask again in a few minutes.'
        : 'Its account is not on the ledger yet.';
    return { through: null, warnings: [{ code: 'not_read', message }], data: [], transactions: 0 };
  }

  // A sweep may have read further than it has judged, and what is unjudged would read as unexplained.
  await judgeMovements(services, { agent, account });
  const { ledger, balances } = cursor.checked;
  const checked = checkedOf(cursor, ledger);
  const entries = await readEntries(db, and(checked, between(movements.closedAt, from, to)), room + 1);
  if (entries.length > room) throw tooLarge();
  const later = await sumMovements(db, and(checked, gt(movements.closedAt, to)));
  const versions = entries.flatMap(({ policyVersion }) => policyVersion ?? []);
  const name = await readPayeeNames(db, agent.id, versions);
  const data = [
    XLM,
    ...Object.keys(balances)
      .filter((asset) => asset !== XLM)
      .toSorted(),
  ]
    .map((asset) =>
      assetStatement(asset, BigInt(balances[asset] ?? 0) - (later.get(asset) ?? 0n), entries, name),
    )
    .filter(({ asset, lines, closing }) => asset === XLM || lines.length > 0 || closing !== formatAmount(0n));
  const warnings = await warningsOf(db, agent, cursor, period);
  const known = cursor.since === null || cursor.since <= to;
  return { through: ledger, warnings, data: known ? data : [], transactions: entries.length };
}

/** With the number of transactions in it. */
async function statementOf(
  services: Services,
  agent: Agent,
  period: Period,
  room: number,
): Promise<[Statement, number]> {
  const heading = {
    agentId: agent.id,
    agentName: agent.name,
    stellarAddress: agent.address,
    from: period.from.toISOString(),
    to: period.to.toISOString(),
  };
  const { through, warnings, data, transactions } = await booksOf(
    services,
    { agent, account: 'own' },
    period,
    room,
  );
  if (agent.contractAddress === null)
    return [{ ...heading, checkedThroughLedger: through, warnings, data }, transactions];

  const held = await booksOf(services, { agent, account: 'contract' }, period, room - transactions);
  const named = held.warnings.map(({ code, message }) => ({
    code,
    message: `The account contract: ${message}`,
  }));
  const all = (through ?? 0) <= (held.through ?? 0) ? [...warnings, ...named] : [...named, ...warnings];
  const endsEarliest = all.find(({ code }) => code === 'ends_early');
  const statement: Statement = {
    ...heading,
    checkedThroughLedger: through === null || held.through === null ? null : Math.min(through, held.through),
    warnings: all.filter((warning) => warning.code !== 'ends_early' || warning === endsEarliest),
    data: [
      ...data.map((part) => ({ ...part, heldBy: 'fee_account' as const })),
      ...held.data.map((part) => ({ ...part, heldBy: 'contract' as const })),
    ],
  };
  return [statement, transactions + held.transactions];
}

/** For one of the caller's agents, or else for all. Histories that stop short of the period are read on first. */
export async function readStatements(
  services: Services,
  caller: RequestContext,
  agentId: string | undefined,
  input: PeriodInput,
): Promise<Statement[]> {
  const { db, ledger } = services;
  const period = periodOf(input, (await readDeployment(db.sql)).now);
  const whose =
    agentId === undefined
      ? eq(agents.ownerId, ownerIdOf(caller))
      : eq(agents.id, (await reachAgent(services, caller, agentId)).id);
  const all = await db.sql
    .select()
    .from(agents)
    .where(whose)
    .orderBy(agents.serial)
    .limit(MAX_AGENTS + 1);
  if (all.length > MAX_AGENTS) throw tooLarge();
  const read = await db.sql
    .select({ cursor: historyCursors, closed: IS_CLOSED })
    .from(historyCursors)
    .innerJoin(agents, eq(agents.id, historyCursors.agentId))
    .where(whose);
  const byAccount = new Map(read.map((row) => [`${row.cursor.agentId} ${row.cursor.account}`, row]));
  const behind = all
    .flatMap(accountsOf)
    .map((watched) => ({ ...watched, ...byAccount.get(`${watched.agent.id} ${watched.account}`) }))
    .filter(({ closed, cursor }) => !closed && (cursor?.checked.time ?? 0) * 1000 <= period.to.getTime())
    .toSorted((a, b) => (a.cursor?.readThrough ?? 0) - (b.cursor?.readThrough ?? 0));
  const own = behind.filter(({ agent, account }) => account === 'own' && agent.funded);
  const contracts = behind.filter(({ account }) => account === 'contract');
  if (own.length + contracts.length > 0)
    await catchUp(
      services,
      [...own.slice(0, await ledger.historyAllowance()), ...contracts],
      CATCH_UP_SECONDS,
    );
  refuseAfterReset(await readDeployment(db.sql), period.to);

  const statements: Statement[] = [];
  let room = MAX_TRANSACTIONS;
  for (const agent of all) {
    const [statement, transactions] = await statementOf(services, agent, period, room);
    statements.push(statement);
    room -= transactions;
  }
  if (Buffer.byteLength(JSON.stringify(statements)) > MAX_BYTES) throw tooLarge();
  return statements;
}
