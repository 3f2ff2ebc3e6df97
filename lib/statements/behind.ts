import { and, eq, isNotNull, not, type SQL, sql } from 'drizzle-orm';
import type { Sql } from '../db/database.ts';
import { IS_CLOSED } from '../db/movements.ts';
import { agents } from '../db/schema/agents.ts';
import { type AccountKind, historyCursors } from '../db/schema/movements.ts';
import type { Services } from '../pipeline/services.ts';
import type { Watched } from '../settlement/history/accounts.ts';
import { catchUp } from './history/watch.ts';

// A view of a whole fleet comes from history that the sweep has read. It reads on only a little.

const CATCH_UP_SECONDS = 1;
const MAX_READ_ON = 50;

/** Purser itself has seen a transaction land, begun by `to`, that the account's history does not reach. */
export const hasPaidSince = (to: Date): SQL => sql`exists (
  select from attempts where attempts.agent_id = ${agents.id} and outcome = 'succeeded'
    and attempts.ledger > coalesce((checked ->> 'ledger')::int, 0) and attempts.created_at <= ${to.toISOString()})`;

/** The open accounts of these agents. `which` and `order` may speak of an account's cursor too. */
export const findAccounts = (db: Sql, which: SQL | undefined, order: SQL[] = []): Promise<Watched[]> =>
  db
    .select({ agent: agents, account: sql<AccountKind>`kind` })
    .from(agents)
    .innerJoin(
      sql`(values ('own'), ('contract')) as kinds (kind)`,
      sql`case kind when 'own' then ${agents.funded} else ${isNotNull(agents.contractAddress)} end`,
    )
    .leftJoin(
      historyCursors,
      and(eq(historyCursors.agentId, agents.id), sql`${historyCursors.account} = kind`),
    )
    .where(and(which, not(IS_CLOSED)))
    .orderBy(...order, sql`read_through nulls first`, agents.serial);

export async function readOn(services: Services, accounts: Watched[]): Promise<void> {
  if (accounts.length === 0) return;
  const most = Math.min(await services.ledger.historyAllowance(), MAX_READ_ON);
  await catchUp(services, accounts.slice(0, most), CATCH_UP_SECONDS);
}
