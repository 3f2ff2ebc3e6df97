import { eq, sql } from 'drizzle-orm';
import { eachAlone } from '../../core/each-alone.ts';
import { describeError } from '../../core/log.ts';
import { agents } from '../../db/schema/agents.ts';
import { historyCursors } from '../../db/schema/movements.ts';
import type { Services } from '../../pipeline/services.ts';
import type { Watched } from '../../settlement/history/accounts.ts';
import { readHistory } from '../../settlement/history/read.ts';
import { watchRound } from '../../settlement/history/round.ts';
import { LedgerUnavailableError } from '../../stellar/ledger.ts';
import { judgeMovements } from './drift.ts';

/** An unreachable ledger leaves the histories as they were. What is stored is judged all the same. */
async function readThenJudge(
  services: Services,
  read: () => Promise<void>,
  toJudge: () => Promise<Watched[]>,
): Promise<void> {
  try {
    await read();
  } catch (error) {
    if (!(error instanceof LedgerUnavailableError)) throw error;
    services.log.warn('ledger_unavailable', { error: describeError(error) });
  }
  await eachAlone(await toJudge(), (watched) => judgeMovements(services, watched));
}

export const catchUp = (services: Services, accounts: Watched[], seconds: number): Promise<void> =>
  readThenJudge(
    services,
    () => readHistory(services, accounts, seconds),
    async () => accounts,
  );

const withUnjudged = ({ db }: Services): Promise<Watched[]> =>
  db.sql
    .select({ agent: agents, account: historyCursors.account })
    .from(historyCursors)
    .innerJoin(agents, eq(agents.id, historyCursors.agentId))
    .where(
      sql`exists (select from movements where agent_id = history_cursors.agent_id and account = history_cursors.account
        and verdict is null and ledger <= (checked ->> 'ledger')::int)`,
    )
    .orderBy(agents.serial, historyCursors.account);

/** The sweeper's job. */
export const watchAccounts = (services: Services): Promise<void> =>
  readThenJudge(
    services,
    () => watchRound(services),
    () => withUnjudged(services),
  );
