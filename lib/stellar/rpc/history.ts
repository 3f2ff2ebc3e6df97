import * as z from 'zod';
import { isContract } from '../../core/address.ts';
import { accountPart, concernsAccount, type RawChange, type TokenEvent } from '../account-part.ts';
import { integer } from '../endpoint.ts';
import { summarizeEnvelope } from '../envelope.ts';
import type { SearchLedgers } from '../find-all.ts';
import type { AccountHistory, AccountTransaction, HistorySpan } from '../ledger.ts';
import { summarizeResult } from '../result.ts';
import { type RecentLedgers, sieveFor, upTo } from '../whole-ledgers.ts';
import type { Rpc } from './json-rpc.ts';
import { changesInMeta } from './meta.ts';
import type { Page, ReadPage } from './pages.ts';
import { tokenEventsInMeta } from './token-events.ts';
import { applied, toTransaction } from './transactions.ts';

// RPC has no history by account, so every transaction of a ledger is read, once for all accounts.

const MAX_TRANSACTIONS = 40_000;

const record = applied.extend({ applicationOrder: integer, resultMetaXdr: z.string().catch('') });
export type Applied = z.infer<typeof record>;

const rangeResult = z.object({ oldestLedger: integer, latestLedger: integer });

/** Null if its changes cannot be read. Left out, it shows as a gap, which is judged by the account's balances. */
export function toAccountTransaction(
  transaction: Applied,
  address: string,
  network: string,
): AccountTransaction | null {
  const { envelopeXdr, resultXdr, status, applicationOrder } = transaction;
  const envelope = summarizeEnvelope(envelopeXdr);
  const paid = envelope?.feeSource === address;
  const successful = status === 'SUCCESS';
  const eventsOf = (): TokenEvent[] | null => tokenEventsInMeta(transaction.resultMetaXdr, network);
  // A contract's changes are known by the events alone.
  const read = (): RawChange[] | null =>
    isContract(address) ? eventsOf() && [] : changesInMeta(transaction, envelope, address);
  const changes = successful ? read() : [];
  if (!changes) return null;
  return {
    ...toTransaction(transaction),
    ...accountPart(
      address,
      { envelopeXdr, successful, network },
      () => changes,
      () => eventsOf() ?? [],
    ),
    order: applicationOrder,
    feePaid: (paid ? summarizeResult(resultXdr)?.feeCharged : null) ?? 0n,
  };
}

/** The page that starts at `ledger`, or as soon after it as the node still can. Null if the node is behind. */
async function firstPage(
  rpc: Rpc,
  readPage: ReadPage,
  ledger: number,
): Promise<{ start: number; page: Page<Applied> | null }> {
  const from = (startLedger: number): Promise<Page<Applied> | null> => readPage({ startLedger }, record);
  const page = await from(ledger);
  if (page) return { start: ledger, page };
  const { oldestLedger, latestLedger } = await rpc.call('getHealth', undefined, rangeResult);
  if (latestLedger < ledger) return { start: ledger, page: null };
  // The oldest ledger is about to be dropped too.
  const start = oldestLedger <= ledger ? ledger : Math.min(oldestLedger + 2, latestLedger);
  const again = await from(start);
  if (!again) throw rpc.unavailable('refuses getTransactions for a ledger that it says it has');
  return { start, page: again };
}

/** From the first page on, each page's transactions with the last ledger that is then whole. */
async function* pagesFrom(
  readPage: ReadPage,
  first: Page<Applied> | null,
): AsyncGenerator<[whole: number, Applied[]]> {
  for (let page = first; page; page = await readPage({ cursor: page.cursor }, record)) {
    const last = page.full && page.transactions.at(-1);
    yield [last ? last.ledger - 1 : page.latestLedger, page.transactions];
    if (!last) return;
  }
}

export const searchRpc =
  (readPage: ReadPage, recent: RecentLedgers<Applied>): SearchLedgers =>
  async (hashes, after, through) => {
    const read: Applied[] = [];
    let [reached, pages] = [after, 0];
    const first = await readPage({ startLedger: after + 1 }, record);
    for await (const [whole, transactions] of pagesFrom(readPage, first)) {
      read.push(...transactions);
      reached = Math.min(Math.max(reached, whole), through);
      if (reached === through || ++pages >= hashes.size) break;
    }
    for (let sequence = after + 1; sequence <= reached; sequence++)
      recent.keep(
        sequence,
        read.filter(({ ledger }) => ledger === sequence),
      );
    const found = read.filter(
      ({ ledger, txHash, resultXdr }) =>
        ledger <= reached && hashes.has(summarizeResult(resultXdr)?.innerHash ?? txHash),
    );
    return reached > after ? { found: found.map(toTransaction), through: reached } : null;
  };

export async function scanHistory(
  rpc: Rpc,
  readPage: ReadPage,
  recent: RecentLedgers<Applied>,
  spans: readonly HistorySpan[],
  enough: () => boolean,
): Promise<AccountHistory[]> {
  const end = Math.max(...spans.map(({ through }) => through));
  let reached = Math.min(...spans.map(({ after }) => after));
  let oldestLedger = reached + 1;
  const histories = spans.map((span): AccountHistory => ({ ...span, oldestLedger, transactions: [] }));
  const sieve = sieveFor(histories);
  function add(transaction: Applied): void {
    const { envelopeXdr, resultMetaXdr, ledger } = transaction;
    for (const { address, network, after, transactions } of sieve(envelopeXdr, resultMetaXdr)) {
      const found = ledger > after && toAccountTransaction(transaction, address, network);
      if (found && concernsAccount(found)) transactions.push(found);
    }
  }

  for (let kept; reached < end && (kept = recent.take(reached + 1)); reached++) kept.forEach(add);
  if (reached < end) {
    const { start, page } = await firstPage(rpc, readPage, reached + 1);
    if (start > reached + 1) oldestLedger = start;
    reached = start - 1;
    let read = 0;
    for await (const [whole, transactions] of pagesFrom(readPage, page)) {
      transactions.forEach(add);
      read += transactions.length;
      reached = Math.max(reached, whole);
      if (reached >= end || read >= MAX_TRANSACTIONS || (enough() && reached >= start)) break;
    }
  }
  return histories.map((history) => upTo({ ...history, oldestLedger }, reached));
}
