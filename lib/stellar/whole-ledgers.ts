import { Address } from '@stellar/stellar-sdk/base';
import type { AccountHistory } from './ledger.ts';

/** Two minutes, so that a sweep finds all since the last. */
const KEPT_LEDGERS = 24;

/** Ledgers that a search for transactions has read whole, for the watch of accounts in the same process. */
export class RecentLedgers<Transaction> {
  readonly #kept = new Map<number, Transaction[]>();

  keep(sequence: number, transactions: Transaction[]): void {
    this.#kept.set(sequence, transactions);
    for (const kept of this.#kept.keys())
      if (Math.abs(sequence - kept) >= KEPT_LEDGERS) this.#kept.delete(kept);
  }

  /** Only once: a second reading means that the first is in doubt. */
  take(sequence: number): Transaction[] | undefined {
    const transactions = this.#kept.get(sequence);
    this.#kept.delete(sequence);
    return transactions;
  }
}

/** Finds the items whose keys may be in some base64 XDR, which is far cheaper than decoding it. */
export function sieveFor<Item extends { address: string }>(items: Item[]): (...xdr: string[]) => Set<Item> {
  const byFirstWord = new Map<number, Item[]>();
  for (const item of items) {
    const word = Buffer.from(new Address(item.address).toBuffer()).readInt32BE();
    byFirstWord.set(word, [...(byFirstWord.get(word) ?? []), item]);
  }
  return (...xdr) => {
    const named = new Set<Item>();
    for (const bytes of xdr.map((text) => Buffer.from(text, 'base64'))) {
      for (let at = 0; at + 4 <= bytes.length; at += 4)
        byFirstWord.get(bytes.readInt32BE(at))?.forEach((item) => named.add(item));
    }
    return named;
  };
}

/** As much of a history as lies in the ledgers that were read whole. */
export function upTo(history: AccountHistory, reached: number): AccountHistory {
  const through = Math.max(history.after, Math.min(history.through, reached));
  return {
    ...history,
    through,
    transactions: history.transactions.filter(({ ledger }) => ledger <= through),
  };
}
