import { inArray, type SQL, sql } from 'drizzle-orm';
import { splitAddress } from '../core/address.ts';
import type { Sql } from '../db/database.ts';
import { jsonRows, type Row, toJson } from '../db/rows.ts';
import { type Agent, agents } from '../db/schema/agents.ts';
import { intents } from '../db/schema/intents.ts';
import { movements, UNBOOKED } from '../db/schema/movements.ts';
import { notesOf } from '../kinds/kinds.ts';
import type { Services } from '../pipeline/services.ts';
import { sendHints } from '../pipeline/wake.ts';
import { bookDeposits } from './deposits.ts';
import { type Entry, type Line, partsOf, payeeOf, readEntries } from './lines.ts';
import { readPayeeNames } from './payees.ts';
import { spending } from './tables.ts';

// Each judged movement is booked once, by the code that gives a statement its lines, so that a report, the list of
// deposits and a statement cannot differ.

const MOVEMENTS_AT_ONCE = 500;
const SWEEP_SECONDS = 5;

const SPENDING_ROWS = jsonRows(spending);

/** For either table that has a movement's key. */
function ofMovements(entries: Entry[]): SQL {
  const keys = entries.map(({ movement: { agentId, ledger, place, account } }) => ({
    agentId,
    ledger,
    place,
    account,
  }));
  return sql`(agent_id, ledger, place, account) in (select * from json_to_recordset(${JSON.stringify(keys)}::text::json)
    as given ("agentId" text, ledger int, place int, account text))`;
}

type Scopes = Pick<Row<typeof spending>, 'taskId' | 'budgetIds'>;

async function readScopes(tx: Sql, intentIds: string[]): Promise<Map<string | null, Scopes>> {
  const rows = await tx
    .select({
      id: intents.id,
      taskId: sql<string | null>`case when starts_with(key_id, 'tsk_') then key_id end`,
      budgetIds: sql<string[] | null>`(select jsonb_agg(distinct split_part(account_id, '/', 1))
        from reservations where holder = intents.id and starts_with(account_id, 'bud_'))`,
    })
    .from(intents)
    .where(inArray(intents.id, intentIds));
  return new Map(rows.map(({ id, ...scopes }) => [id, scopes]));
}

async function bookSpending(tx: Sql, lines: Line[]): Promise<void> {
  const spent = lines.filter(({ kind }) => kind === 'payment' || kind === 'allowance');
  if (spent.length === 0) return;
  const scopes = await readScopes(tx, [...new Set(spent.flatMap(({ intentId }) => intentId ?? []))]);
  const rows: Row<typeof spending>[] = [];
  for (const { id: agentId, ownerId } of new Set(spent.map(({ agent }) => agent))) {
    const own = spent.filter(({ agent }) => agent.id === agentId);
    const name = await readPayeeNames(
      tx,
      agentId,
      own.flatMap(({ policyVersion }) => policyVersion ?? []),
    );
    for (const part of own) {
      const { movement, intent, intentId, line, asset, amount, counterparty } = part;
      const { closedAt, ledger, place, account } = movement;
      rows.push({
        closedAt,
        ledger,
        place,
        line,
        ownerId,
        agentId,
        account,
        asset,
        amount: -amount,
        payee: payeeOf(part, name) ?? counterparty,
        recipient: counterparty && splitAddress(counterparty).account,
        tags: (intent && notesOf(intent).tags) ?? null,
        ...(scopes.get(intentId) ?? { taskId: null, budgetIds: null }),
      });
    }
  }
  await tx.execute(SPENDING_ROWS.save(sql`${toJson(rows)}`));
}

async function bookSome(
  services: Services,
  tx: Sql,
): Promise<{ count: number; sends: (() => Promise<void>)[] }> {
  // One at a time, so that deposits are listed in the order of their commits, and rations are exact.
  await tx.execute(sql`select pg_advisory_xact_lock(hashtext('booking'))`);
  const entries = await readEntries(tx, UNBOOKED, MOVEMENTS_AT_ONCE, true);
  if (entries.length === 0) return { count: 0, sends: [] };
  const ids = [...new Set(entries.map(({ movement }) => movement.agentId))];
  const found = await tx.select().from(agents).where(inArray(agents.id, ids));
  const byId = new Map<string, Agent>(found.map((agent) => [agent.id, agent]));
  const lines = entries.flatMap((entry) => {
    const agent = byId.get(entry.movement.agentId);
    return agent ? partsOf(entry).map((part, line) => ({ ...part, agent, line })) : [];
  });
  // A reconciliation may have given one another verdict.
  const again = entries.filter(({ movement }) => movement.booking === 'again');
  if (again.length > 0) await tx.delete(spending).where(ofMovements(again));
  await bookSpending(tx, lines);
  await tx.update(movements).set({ booking: 'done' }).where(ofMovements(entries));
  return { count: entries.length, sends: await bookDeposits(services, tx, lines) };
}

/** The sweeper's job. A report does it too, so as to hold all that has been read. */
export async function bookMovements(services: Services, seconds = SWEEP_SECONDS): Promise<void> {
  const { db, runtime } = services;
  const deadline = runtime.now() + seconds * 1000;
  const [any] = await db.sql.select({ ledger: movements.ledger }).from(movements).where(UNBOOKED).limit(1);
  for (let more = any !== undefined; more;) {
    const { count, sends } = await db.transaction((tx) => bookSome(services, tx));
    await sendHints(services, sends);
    more = count === MOVEMENTS_AT_ONCE && runtime.now() < deadline;
  }
}
