import { and, between, eq, gt, gte, isNull, lte, sql } from 'drizzle-orm';
import { formatAmount } from '../../intent/amount.ts';
import { XLM } from '../../intent/asset.ts';
import type { Failure } from '../../intent/record.ts';
import { Refusal } from '../../intent/refusal.ts';
import { catchUp } from '../../pipeline/history/movements.ts';
import { refuseAfterReset } from '../../pipeline/operator/network-reset.ts';
import type { Services } from '../../pipeline/services.ts';
import { dayOf } from '../../store/budget.ts';
import type { Sql } from '../../store/database.ts';
import { readDeployment } from '../../store/deployment.ts';
import { checkedOf, findTrail, IS_CLOSED, sumMovements } from '../../store/movements.ts';
import { type Agent, agents } from '../../store/schema/agents.ts';
import { movements, type Trail, trails } from '../../store/schema/movements.ts';
import { ownerIdOf, reachAgent, type RequestContext } from '../context.ts';
import { assetStatement, type Entry, readEntries } from './lines.ts';
import type { PeriodInput, Statement } from './schema.ts';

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
  { agentId, since, checked }: Trail,
  { from, to }: Period,
): Promise<Failure[]> {
  const gaps = await db
    .select()
    .from(movements)
    .where(
      and(
        checkedOf(agentId, checked.ledger),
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
  const closed = standing === 'deactivated' && checked.balances[XLM] === '0';
  if (through <= to && !closed)
    warnings.push({
      code: 'ends_early',
      message: `The ledger has been read up to ${through.toISOString()}, so lines may yet be added.`,
    });
  return warnings;
}

/** The closing balance is the ledger's own at the checkpoint, less all that has moved since the period. */
async function statementOf(
  db: Sql,
  agent: Agent,
  period: Period,
  room: number,
): Promise<[Statement, Entry[]]> {
  const { from, to } = period;
  const trail = await findTrail(db, agent.id);
  const heading = {
    agentId: agent.id,
    agentName: agent.name,
    stellarAddress: agent.address,
    from: from.toISOString(),
    to: to.toISOString(),
  };
  if (!trail || Object.keys(trail.checked.balances).length === 0) {
    const message = agent.funded
      ? 'Its history has not been read yet. Ask again in a few minutes.'
      : 'Its account is not on the ledger yet.';
    return [
      { ...heading, checkedThroughLedger: null, warnings: [{ code: 'not_read', message }], data: [] },
      [],
    ];
  }

  const { ledger, balances } = trail.checked;
  const checked = checkedOf(agent.id, ledger);
  const entries = await readEntries(db, and(checked, between(movements.closedAt, from, to)), room + 1);
  if (entries.length > room) throw tooLarge();
  const later = await sumMovements(db, and(checked, gt(movements.closedAt, to)));
  const data = [
    XLM,
    ...Object.keys(balances)
      .filter((asset) => asset !== XLM)
      .toSorted(),
  ]
    .map((asset) => assetStatement(asset, BigInt(balances[asset] ?? 0) - (later.get(asset) ?? 0n), entries))
    .filter(({ asset, lines, closing }) => asset === XLM || lines.length > 0 || closing !== formatAmount(0n));
  const warnings = await warningsOf(db, agent, trail, period);
  const known = trail.since === null || trail.since <= to;
  return [{ ...heading, checkedThroughLedger: ledger, warnings, data: known ? data : [] }, entries];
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
  const rows = await db.sql
    .select({ agent: agents, checked: trails.checked, closed: IS_CLOSED })
    .from(agents)
    .leftJoin(trails, eq(trails.agentId, agents.id))
    .where(whose)
    .orderBy(sql`${trails.readThrough} nulls first`)
    .limit(MAX_AGENTS + 1);
  if (rows.length > MAX_AGENTS) throw tooLarge();
  const behind = rows.flatMap(({ agent, checked, closed }) =>
    agent.funded && !closed && (checked?.time ?? 0) * 1000 <= period.to.getTime() ? agent : [],
  );
  if (behind.length > 0)
    await catchUp(services, async () => behind.slice(0, await ledger.historyAllowance()), CATCH_UP_SECONDS);
  refuseAfterReset(await readDeployment(db.sql), period.to);

  const statements: Statement[] = [];
  let room = MAX_TRANSACTIONS;
  for (const { agent } of rows.toSorted((a, b) => a.agent.serial - b.agent.serial)) {
    const [statement, entries] = await statementOf(db.sql, agent, period, room);
    statements.push(statement);
    room -= entries.length;
  }
  if (Buffer.byteLength(JSON.stringify(statements)) > MAX_BYTES) throw tooLarge();
  return statements;
}
