import { Address } from '@stellar/stellar-sdk/base';
import * as z from 'zod';
import { accountPart, concernsAccount } from '../account-part.ts';
import { integer } from '../endpoint.ts';
import { summarizeEnvelope } from '../envelope.ts';
import type { AccountHistory, AccountTransaction, HistorySpan } from '../ledger.ts';
import { summarizeResult } from '../result.ts';
import { INVALID_PARAMS, INVALID_REQUEST, type Rpc } from './json-rpc.ts';
import { changesInMeta } from './meta.ts';
import { tokenEventsInMeta } from './token-events.ts';
import { applied, toTransaction } from './transactions.ts';

// RPC has no history by account, so every transaction of the network is read, once for all accounts.

const PAGE_SIZE = 200;
const MAX_PAGES = 200;
/** A ledger outside the node's history, asked for by its number or by a cursor. */
const OUT_OF_RANGE = [INVALID_REQUEST, INVALID_PARAMS];

const record = applied.extend({ applicationOrder: integer, resultMetaXdr: z.string().catch('') });
type Applied = z.infer<typeof record>;

const rangeResult = z.object({ oldestLedger: integer, latestLedger: integer });
const pageResult = z.object({
  transactions: z.array(record).nullable(),
  latestLedger: integer,
  cursor: z.string(),
});
type Page = z.infer<typeof pageResult>;

/** Finds the accounts whose keys may be in a transaction, which is far cheaper than decoding it. */
function sieveFor(histories: AccountHistory[]): (transaction: Applied) => Set<AccountHistory> {
  const byFirstWord = new Map<number, AccountHistory[]>();
  for (const history of histories) {
    const word = Buffer.from(new Address(history.address).toBuffer()).readInt32BE();
    byFirstWord.set(word, [...(byFirstWord.get(word) ?? []), history]);
  }
  return ({ envelopeXdr, resultMetaXdr }) => {
    const named = new Set<AccountHistory>();
    for (const bytes of [envelopeXdr, resultMetaXdr].map((text) => Buffer.from(text, 'base64'))) {
      for (let at = 0; at + 4 <= bytes.length; at += 4)
        byFirstWord.get(bytes.readInt32BE(at))?.forEach((history) => named.add(history));
    }
    return named;
  };
}

export function toAccountTransaction(
  transaction: Applied,
  address: string,
  network = '',
): AccountTransaction {
  const { envelopeXdr, resultXdr, resultMetaXdr, status, applicationOrder } = transaction;
  const paid = summarizeEnvelope(envelopeXdr)?.feeSource === address;
  return {
    ...toTransaction(transaction),
    ...accountPart(
      address,
      { envelopeXdr, successful: status === 'SUCCESS', network },
      () => changesInMeta(resultMetaXdr, address),
      () => tokenEventsInMeta(resultMetaXdr, network),
    ),
    order: applicationOrder,
    feePaid: (paid ? summarizeResult(resultXdr)?.feeCharged : null) ?? 0n,
  };
}

/** The page that starts at `ledger`, or as soon after it as the node still can. Null if the node is behind. */
async function firstPage(rpc: Rpc, ledger: number): Promise<{ start: number; page: Page | null }> {
  const from = (startLedger: number): Promise<Page | null> =>
    rpc.attempt(
      'getTransactions',
      { startLedger, pagination: { limit: PAGE_SIZE } },
      pageResult,
      OUT_OF_RANGE,
    );
  const page = await from(ledger);
  if (page) return { start: ledger, page };
  const { oldestLedger, latestLedger } = await rpc.call('getHealth', undefined, rangeResult);
  if (oldestLedger <= ledger) return { start: ledger, page: null };
  // The oldest ledger is about to be dropped too.
  const start = Math.min(oldestLedger + 2, latestLedger);
  return { start, page: await from(start) };
}

export async function scanHistory(
  rpc: Rpc,
  spans: readonly HistorySpan[],
  enough: () => boolean,
): Promise<AccountHistory[]> {
  const end = Math.max(...spans.map(({ through }) => through));
  let { start, page } = await firstPage(rpc, Math.min(...spans.map(({ after }) => after)) + 1);
  const histories = spans.map((span): AccountHistory => ({ ...span, oldestLedger: start, transactions: [] }));
  const sieve = sieveFor(histories);
  let reached = start - 1;
  for (let pages = 1; page; pages += 1) {
    for (const transaction of page.transactions ?? []) {
      for (const { address, network, after, transactions } of sieve(transaction))
        if (transaction.ledger > after)
          transactions.push(toAccountTransaction(transaction, address, network));
    }
    const last = page.transactions?.[PAGE_SIZE - 1];
    reached = Math.max(reached, last ? last.ledger - 1 : page.latestLedger);
    if (!last || reached >= end || pages >= MAX_PAGES || (enough() && reached >= start)) break;
    const pagination = { cursor: page.cursor, limit: PAGE_SIZE };
    page = await rpc.attempt('getTransactions', { pagination }, pageResult, OUT_OF_RANGE);
  }
  return histories.map((history) => {
    const through = Math.max(history.after, Math.min(history.through, reached));
    const transactions = history.transactions.filter(
      (found) => found.ledger <= through && concernsAccount(found),
    );
    return { ...history, through, transactions };
  });
}
