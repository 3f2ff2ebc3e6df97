import { and, eq, gte, inArray } from 'drizzle-orm';
import { Refusal } from '../core/refusal.ts';
import { readDeployment } from '../db/deployment.ts';
import { IS_CLOSED, keyOf } from '../db/movements.ts';
import { type Agent, agents } from '../db/schema/agents.ts';
import { historyCursors } from '../db/schema/movements.ts';
import { chosenAgents } from '../db/scope.ts';
import { assertReach, type RequestContext } from '../http/context.ts';
import { refuseAfterReset } from '../operator/network-reset.ts';
import type { Services } from '../pipeline/services.ts';
import { accountsOf } from '../settlement/history/accounts.ts';
import { MAX_STATEMENT_TRANSACTIONS, type Statement, type StatementQuery } from '../wire/statements.ts';
import { badCursor, decodeCursor, encodeCursor, type StatementCursor } from './cursor.ts';
import { catchUp } from './history/watch.ts';
import { type Period, periodOf } from './period.ts';
import { fitsInReply } from './size.ts';
import { statementOf } from './statement.ts';

const MAX_AGENTS = 500;
const CATCH_UP_SECONDS = 5;

/** A part of the books must not pass for the whole, so only a caller who asks for pages gets them. */
const tooLarge = (): Refusal =>
  new Refusal(
    400,
    'statement_too_large',
    `One reply holds up to ${MAX_AGENTS} agents, ${MAX_STATEMENT_TRANSACTIONS} transactions and about 5 MB. "purser statement" gives any length, and so does the API in pages, with "limit".`,
  );

/** Reads on the histories that stop short of `to`. */
async function readUpTo(services: Services, some: Agent[], to: Date): Promise<void> {
  const { db, ledger } = services;
  const read = await db.sql
    .select({ cursor: historyCursors, closed: IS_CLOSED })
    .from(historyCursors)
    .innerJoin(agents, eq(agents.id, historyCursors.agentId))
    .where(
      inArray(
        agents.id,
        some.map(({ id }) => id),
      ),
    );
  const byAccount = new Map(read.map((row) => [keyOf(row.cursor), row]));
  const behind = some
    .flatMap(accountsOf)
    .map((watched) => ({ ...watched, ...byAccount.get(keyOf({ ...watched, agentId: watched.agent.id })) }))
    .filter(({ closed, cursor }) => !closed && (cursor?.checked.time ?? 0) * 1000 <= to.getTime())
    .toSorted((a, b) => (a.cursor?.readThrough ?? 0) - (b.cursor?.readThrough ?? 0));
  const own = behind.filter(({ agent, account }) => account === 'own' && agent.funded);
  const contracts = behind.filter(({ account }) => account === 'contract');
  if (own.length + contracts.length > 0)
    await catchUp(
      services,
      [...own.slice(0, await ledger.historyAllowance()), ...contracts],
      CATCH_UP_SECONDS,
    );
}

interface Size {
  agents: number;
  transactions: number;
}

async function fillPage(
  services: Services,
  some: Agent[],
  period: Period,
  start: StatementCursor | undefined,
  most: Size,
): Promise<{ data: Statement[]; next?: Pick<StatementCursor, 'agent' | 'after'>; transactions: number }> {
  const data: Statement[] = [];
  let transactions = 0;
  for (const agent of some) {
    const after = agent.serial === start?.agent ? start.after : undefined;
    const part =
      data.length < most.agents &&
      (await statementOf(services, agent, period, most.transactions - transactions, after));
    if (!part) return { data, next: { agent: agent.serial }, transactions };
    data.push(part.statement);
    transactions += part.transactions;
    if (part.rest) return { data, next: { agent: agent.serial, after: part.rest }, transactions };
  }
  return { data, transactions };
}

/** For one of the caller's agents, or else for all. `render` gives the reply's body, which must not be too large. */
export async function readStatements(
  services: Services,
  caller: RequestContext,
  agentId: string | undefined,
  query: Omit<StatementQuery, 'format'>,
  render: (statements: Statement[]) => string = JSON.stringify,
): Promise<{ data: Statement[]; nextCursor: string | null }> {
  const { db } = services;
  if (agentId !== undefined) await assertReach(services, caller, agentId);
  const start = query.cursor === undefined ? undefined : decodeCursor(query.cursor);
  const isPaged = start !== undefined || query.limit !== undefined;
  const period = start
    ? { from: new Date(start.from), to: new Date(start.to) }
    : periodOf(query, (await readDeployment(db.sql)).now);
  const some = await db.sql
    .select()
    .from(agents)
    .where(and(chosenAgents(caller, { agentId }), start && gte(agents.serial, start.agent)))
    .orderBy(agents.serial)
    .limit(MAX_AGENTS + 1);
  if (start && some[0]?.serial !== start.agent) throw badCursor();
  if (!isPaged && some.length > MAX_AGENTS) throw tooLarge();
  // Once, or a long statement would use up the server's allowance.
  if (!start) await readUpTo(services, some, period.to);
  refuseAfterReset(await readDeployment(db.sql), period.to);

  let most = { agents: MAX_AGENTS, transactions: query.limit ?? MAX_STATEMENT_TRANSACTIONS };
  for (;;) {
    const { data, next, transactions } = await fillPage(services, some, period, start, most);
    if (next && !isPaged) throw tooLarge();
    const span = { from: period.from.getTime(), to: period.to.getTime() };
    if (fitsInReply(render(data)))
      return { data, nextCursor: next ? encodeCursor({ ...span, ...next }) : null };
    if (!isPaged || (data.length <= 1 && transactions <= 1)) throw tooLarge();
    most = { agents: Math.ceil(data.length / 2), transactions: Math.max(Math.ceil(transactions / 2), 1) };
  }
}
