import { and, count, eq, gt, inArray, isNotNull, isNull, lte, not, or, sql } from 'drizzle-orm';
import { describeError } from '../../core/log.ts';
import { LedgerUnavailableError } from '../../stellar/ledger.ts';
import { one } from '../../db/database.ts';
import { IS_CLOSED } from '../../db/movements.ts';
import { agents } from '../../db/schema/agents.ts';
import { type AccountKind, trails } from '../../db/schema/movements.ts';
import type { Watched } from '../../settlement/history/accounts.ts';
import { judgeMovements } from './drift.ts';
import { eachAlone } from '../../core/each-alone.ts';
import { follow } from '../../settlement/history/opening.ts';
import type { Services } from '../../pipeline/services.ts';

/** A little under a minute, so that each of AWS's sweeps finds one gone. */
const LEDGERS_A_MINUTE = 10;
const SECONDS_PER_SWEEP = 15;
/** One pass over RPC's ledgers serves them all, whichever server the other accounts are read from. */
const CONTRACTS_A_MINUTE = 1000;

const EXISTS = { own: eq(agents.funded, true), contract: isNotNull(agents.contractAddress) };

/**
 * Those visited longest ago, within what the server's allowance has left of this minute. Only a sweep's visit
 * counts, or one owner's statements could keep every other agent from being watched.
 */
async function takeTurns(
  { db, watch }: Services,
  account: AccountKind,
  allowance: number,
): Promise<Watched[]> {
  const { sequence } = await watch.head();
  const aMinuteAgo = sequence - LEDGERS_A_MINUTE;
  const ofKind = eq(trails.account, account);
  const recent = and(ofKind, gt(trails.visitedAtLedger, aMinuteAgo));
  const { visited } = one(await db.sql.select({ visited: count() }).from(trails).where(recent));
  const rows = await db.sql
    .select({ agent: agents })
    .from(agents)
    .leftJoin(trails, and(eq(trails.agentId, agents.id), ofKind))
    .where(
      and(
        EXISTS[account],
        not(IS_CLOSED),
        or(isNull(trails.agentId), lte(trails.visitedAtLedger, aMinuteAgo)),
      ),
    )
    .orderBy(sql`${trails.visitedAtLedger} nulls first`, agents.serial)
    .limit(Math.max(0, allowance - visited));
  const ids = rows.map(({ agent }) => agent.id);
  if (ids.length > 0) {
    const free = db.sql
      .select({ id: trails.agentId })
      .from(trails)
      .where(and(inArray(trails.agentId, ids), ofKind))
      .for('no key update', { skipLocked: true });
    await db.sql
      .update(trails)
      .set({ visitedAtLedger: sequence })
      .where(and(inArray(trails.agentId, free), ofKind));
  }
  return rows.map(({ agent }) => ({ agent, account }));
}

/** Reads on in these accounts' histories and judges what is new. An unreachable ledger leaves them as they were. */
export async function catchUp(
  services: Services,
  which: () => Promise<Watched[]>,
  seconds: number,
): Promise<void> {
  let chosen: Watched[] = [];
  try {
    chosen = await which();
    if (chosen.length > 0) await follow(services, chosen, seconds);
  } catch (error) {
    if (!(error instanceof LedgerUnavailableError)) throw error;
    services.log.warn('ledger_unavailable', { error: describeError(error) });
  }
  await eachAlone(chosen, (watched) => judgeMovements(services, watched));
}

export async function followAccounts(services: Services): Promise<void> {
  const [any] = await services.db.sql
    .select({ id: agents.id })
    .from(agents)
    .where(or(EXISTS.own, EXISTS.contract))
    .limit(1);
  const turns = async (): Promise<Watched[]> => [
    ...(await takeTurns(services, 'own', await services.ledger.historyAllowance())),
    ...(await takeTurns(services, 'contract', CONTRACTS_A_MINUTE)),
  ];
  if (any) await catchUp(services, turns, SECONDS_PER_SWEEP);
}
