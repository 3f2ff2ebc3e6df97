import { and, gte, isNull, lte } from 'drizzle-orm';
import type { Failure } from '../core/status.ts';
import type { Sql } from '../db/database.ts';
import { checkedOf } from '../db/movements.ts';
import type { Agent } from '../db/schema/agents.ts';
import { type HistoryCursor, movements } from '../db/schema/movements.ts';
import type { Watched } from '../settlement/history/accounts.ts';
import type { Period } from './period.ts';

/** One of an agent's accounts. It has no cursor until its balances are known. */
export interface Book extends Watched {
  cursor: HistoryCursor | undefined;
}

async function warningsOfRead(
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

function notRead({ agent, account }: Watched): Failure {
  const message =
    agent.funded || account === 'contract'
      ? 'Its history has not been read yet. Ask again in a few minutes.'
      : 'Its account is not on the ledger yet.';
  return { code: 'not_read', message };
}

/** What an agent's statement may lack. Of two accounts that end early, the earlier is named. */
export async function warningsOf(db: Sql, books: Book[], period: Period): Promise<Failure[]> {
  const all: Failure[] = [];
  for (const book of books.toSorted(
    (a, b) => (a.cursor?.checked.ledger ?? 0) - (b.cursor?.checked.ledger ?? 0),
  )) {
    const found = book.cursor ? await warningsOfRead(db, book.agent, book.cursor, period) : [notRead(book)];
    const prefix = book.account === 'contract' ? 'The account contract: ' : '';
    all.push(...found.map(({ code, message }) => ({ code, message: prefix + message })));
  }
  const endsEarliest = all.find(({ code }) => code === 'ends_early');
  return all.filter((warning) => warning.code !== 'ends_early' || warning === endsEarliest);
}
