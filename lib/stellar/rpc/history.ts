import { Address } from '@stellar/stellar-sdk/base';
import * as z from 'zod';
import { isContract } from '../../core/address.ts';
import { accountPart, concernsAccount, type RawChange, type TokenEvent } from '../account-part.ts';
import { integer } from '../endpoint.ts';
import { summarizeEnvelope } from '../envelope.ts';
import type { AccountHistory, AccountTransaction, HistorySpan } from '../ledger.ts';
import { summarizeResult } from '../result.ts';
import type { Rpc } from './json-rpc.ts';
import { changesInMeta } from './meta.ts';
import type { Page, ReadPage } from './pages.ts';
import { tokenEventsInMeta } from './token-events.ts';
import { applied, toTransaction } from './transactions.ts';

// RPC has no history by account, so every transaction of the network is read, once for all accounts.

const MAX_TRANSACTIONS = 40_000;

const record = applied.extend({ applicationOrder: integer, resultMetaXdr: z.string().catch('') });
type Applied = z.infer<typeof record>;

const rangeResult = z.object({ oldestLedger: integer, latestLedger: integer });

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

/** Null if its changes cannot be read. Left out, it shows as a gap, which is judged by the account's balances. */
export function toAccountTransaction(
  transaction: Applied,
  address: string,
  network = '',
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

export async function scanHistory(
  rpc: Rpc,
  readPage: ReadPage,
  spans: readonly HistorySpan[],
  enough: () => boolean,
): Promise<AccountHistory[]> {
  const end = Math.max(...spans.map(({ through }) => through));
  let { start, page } = await firstPage(rpc, readPage, Math.min(...spans.map(({ after }) => after)) + 1);
  const histories = spans.map((span): AccountHistory => ({ ...span, oldestLedger: start, transactions: [] }));
  const sieve = sieveFor(histories);
  let reached = start - 1;
  for (let read = 0; page; page = await readPage({ cursor: page.cursor }, record)) {
    for (const transaction of page.transactions) {
      for (const { address, network, after, transactions } of sieve(transaction)) {
        const found = transaction.ledger > after && toAccountTransaction(transaction, address, network);
        if (found) transactions.push(found);
      }
    }
    read += page.transactions.length;
    const last = page.full && page.transactions.at(-1);
    reached = Math.max(reached, last ? last.ledger - 1 : page.latestLedger);
    if (!last || reached >= end || read >= MAX_TRANSACTIONS || (enough() && reached >= start)) break;
  }
  return histories.map((history) => {
    const through = Math.max(history.after, Math.min(history.through, reached));
    const transactions = history.transactions.filter(
      (found) => found.ledger <= through && concernsAccount(found),
    );
    return { ...history, through, transactions };
  });
}
