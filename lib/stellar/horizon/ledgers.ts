import * as z from 'zod';
import { type Endpoint, integer } from '../endpoint.ts';
import type { SearchLedgers } from '../find-all.ts';
import type { RecentLedgers } from '../whole-ledgers.ts';
import {
  PAGE_SIZE,
  pageOf,
  startOf,
  toTransaction,
  type TransactionRecord,
  transactionsReply,
} from './replies.ts';

const listedLedger = z
  .object({
    sequence: integer,
    successful_transaction_count: integer,
    failed_transaction_count: integer.nullable(),
  })
  .transform((ledger) => ({
    sequence: ledger.sequence,
    size: ledger.successful_transaction_count + (ledger.failed_transaction_count ?? 0),
  }));
type ListedLedger = z.output<typeof listedLedger>;

const listReply = pageOf(listedLedger);

/** One page of the ledgers that follow `after`. None if the server lacks the first. */
export async function listLedgers(
  horizon: Endpoint,
  after: number,
  through: number,
): Promise<ListedLedger[]> {
  const limit = String(Math.min(PAGE_SIZE, through - after));
  const query = { order: 'asc', cursor: String(startOf(after)), limit };
  const records = horizon.read(await horizon.send({ path: '/ledgers', query }), listReply);
  return records.filter(({ sequence }, place) => sequence === after + 1 + place);
}

const pagesOf = (ledgers: ListedLedger[]): number =>
  Math.ceil(ledgers.reduce((sum, { size }) => sum + size, 0) / PAGE_SIZE);

/**
 * Each ledger with all its transactions. It stops at the first of which the server gives fewer than it counted,
 * as a node does that lags or filters what it stores.
 */
export async function* readLedgers(
  horizon: Endpoint,
  ledgers: ListedLedger[],
): AsyncGenerator<[sequence: number, TransactionRecord[]]> {
  let unread = ledgers.reduce((sum, { size }) => sum + size, 0);
  let cursor = startOf(ledgers[0]?.sequence ?? 0);
  const read: TransactionRecord[] = [];
  for (const ledger of ledgers) {
    while (read.length < ledger.size) {
      const limit = String(Math.min(PAGE_SIZE, unread));
      const query = { order: 'asc', cursor: String(cursor), limit, include_failed: 'true' };
      const reply = await horizon.send({ path: '/transactions', query });
      const records = horizon.read(reply, transactionsReply);
      const last = records.at(-1);
      if (!last || last.paging_token <= cursor) return;
      cursor = last.paging_token;
      unread -= records.length;
      read.push(...records);
    }
    const records = read.splice(0, ledger.size);
    if (records.some((record) => record.ledger !== ledger.sequence)) return;
    yield [ledger.sequence, records];
  }
}

export const searchHorizon =
  (horizon: Endpoint, recent: RecentLedgers<TransactionRecord>): SearchLedgers =>
  async (hashes, after, through) => {
    const ledgers = await listLedgers(horizon, after, through);
    if (pagesOf(ledgers) > hashes.size) return null;
    const found = [];
    let reached = after;
    for await (const [sequence, records] of readLedgers(horizon, ledgers)) {
      recent.keep(sequence, records);
      const ours = records.filter((record) => hashes.has(record.inner_transaction?.hash ?? record.hash));
      found.push(...ours.map(toTransaction));
      reached = sequence;
    }
    return reached > after ? { found, through: reached } : null;
  };
