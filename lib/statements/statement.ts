import { and, between, gt, not, or, type SQL, sql } from 'drizzle-orm';
import { formatAmount } from '../core/amount.ts';
import { XLM } from '../core/asset.ts';
import type { Sql } from '../db/database.ts';
import { checkedOf, findCursor, sumMovements } from '../db/movements.ts';
import type { Agent } from '../db/schema/agents.ts';
import { type HistoryCursor, movements } from '../db/schema/movements.ts';
import type { Services } from '../pipeline/services.ts';
import { accountsOf } from '../settlement/history/accounts.ts';
import type { AssetStatement, Statement } from '../wire/statements.ts';
import { badCursor, type Bookmark } from './cursor.ts';
import { judgeMovements } from './history/drift.ts';
import { assetStatement, fitting, type Part, partsOf, readEntries } from './lines.ts';
import { readPayeeNames } from './payees.ts';
import type { Period } from './period.ts';
import { type Book, warningsOf } from './warnings.ts';

/** More would make too long a cursor. */
const MAX_CARRIED_BALANCES = 12;

const ZERO = formatAmount(0n);

type Position = Pick<Bookmark, 'ledger' | 'place' | 'account'>;

const isAfter = ({ ledger, place, account }: Position): SQL =>
  sql`(${movements.ledger}, ${movements.place}, ${movements.account}) > (${ledger}, ${place}, ${account})`;

export const heldByOf = ({ agent, account }: Omit<Book, 'cursor'>): Pick<AssetStatement, 'heldBy'> =>
  agent.contractAddress === null ? {} : { heldBy: account === 'own' ? 'fee_account' : 'contract' };

/** XLM comes first. */
export const assetsOf = ({ checked }: HistoryCursor): string[] => [
  XLM,
  ...Object.keys(checked.balances)
    .filter((asset) => asset !== XLM)
    .toSorted(),
];

async function openBooks(services: Services, agent: Agent): Promise<Book[]> {
  const books: Book[] = [];
  for (const watched of accountsOf(agent)) {
    const cursor = await findCursor(services.db.sql, { agentId: agent.id, account: watched.account });
    const isRead = cursor && Object.keys(cursor.checked.balances).length > 0;
    // A sweep may have read further than it has judged, and what is unjudged would read as unexplained.
    if (isRead) await judgeMovements(services, watched);
    books.push({ ...watched, cursor: isRead ? cursor : undefined });
  }
  return books;
}

/** The ledger's own balances at the checkpoint, less what the `later` movements did. */
async function balancesBefore(
  db: Sql,
  cursor: HistoryCursor,
  later: SQL | undefined,
): Promise<Map<string, bigint>> {
  const { ledger, balances } = cursor.checked;
  const moved = await sumMovements(db, and(checkedOf(cursor, ledger), later));
  return new Map(
    assetsOf(cursor).map((asset) => [asset, BigInt(balances[asset] ?? 0) - (moved.get(asset) ?? 0n)]),
  );
}

function carryForward(
  cursor: HistoryCursor,
  carried: Record<string, string>,
  parts: Part[],
): Map<string, bigint> {
  const balances = new Map(
    assetsOf(cursor).map((asset) => [asset, BigInt(carried[`${cursor.account} ${asset}`] ?? 0)]),
  );
  for (const { asset, amount } of parts) balances.set(asset, (balances.get(asset) ?? 0n) + amount);
  return balances;
}

export interface StatementPart {
  statement: Statement;
  transactions: number;
  /** Set if the period has more. */
  rest: Bookmark | undefined;
}

/** As much of an agent's statement as `room` transactions hold. Null if there is no room, and it needs some. */
export async function statementOf(
  services: Services,
  agent: Agent,
  period: Period,
  room: number,
  after?: Bookmark,
): Promise<StatementPart | null> {
  const db = services.db.sql;
  const books = await openBooks(services, agent);
  const through =
    after?.through ??
    Object.fromEntries(
      books.flatMap(({ account, cursor }) => (cursor ? [[account, cursor.checked.ledger]] : [])),
    );
  const shown = books.flatMap(({ cursor, ...watched }) => {
    const ledger = through[watched.account];
    if (!cursor || ledger === undefined || (cursor.since !== null && cursor.since > period.to)) return [];
    return { ...watched, cursor, read: sql`(${checkedOf(cursor, Math.min(ledger, cursor.checked.ledger))})` };
  });
  const wanted = and(
    or(...shown.map(({ read }) => read)) ?? sql`false`,
    between(movements.closedAt, period.from, period.to),
    after && isAfter(after),
  );
  const { count, used } = await fitting(db, wanted, room);
  const found = await readEntries(db, wanted, count + 1);
  const entries = found.slice(0, count);
  const cut = found.length > count ? entries.at(-1)?.movement : null;
  if (cut === undefined) return null;

  const name = await readPayeeNames(
    db,
    agent.id,
    entries.flatMap(({ policyVersion }) => policyVersion ?? []),
  );
  const data: AssetStatement[] = [];
  const carried: [string, string][] = [];
  for (const { cursor, read, ...watched } of shown) {
    const parts = entries.filter(({ movement }) => movement.account === cursor.account).flatMap(partsOf);
    const expected = after?.balances && carryForward(cursor, after.balances, parts);
    const later = or(not(read), cut ? isAfter(cut) : gt(movements.closedAt, period.to));
    const closing = (cut && expected) || (await balancesBefore(db, cursor, later));
    for (const [asset, balance] of closing) {
      // So the last page shows that all the pages add up to the ledger's balances.
      if (expected && expected.get(asset) !== balance) throw badCursor();
      if (balance !== 0n) carried.push([`${cursor.account} ${asset}`, String(balance)]);
      const part = assetStatement(asset, balance, parts, name);
      if (asset === XLM || part.lines.length > 0 || part.closing !== ZERO)
        data.push({ ...part, ...heldByOf(watched) });
    }
  }

  const ledgers = books.flatMap(({ account }) => through[account] ?? []);
  const statement = {
    agentId: agent.id,
    agentName: agent.name,
    stellarAddress: agent.address,
    from: (after ? new Date(after.time) : period.from).toISOString(),
    to: (cut?.closedAt ?? period.to).toISOString(),
    checkedThroughLedger: ledgers.length === books.length ? Math.min(...ledgers) : null,
    warnings: after ? [] : await warningsOf(db, books, period),
    data,
  };
  const rest = cut && {
    ledger: cut.ledger,
    place: cut.place,
    account: cut.account,
    time: cut.closedAt.getTime(),
    through,
    balances: carried.length <= MAX_CARRIED_BALANCES ? Object.fromEntries(carried) : undefined,
  };
  return { statement, transactions: used, rest: rest ?? undefined };
}
