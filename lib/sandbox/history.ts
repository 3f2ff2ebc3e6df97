import type { Applied } from './apply.ts';
import type { Change, Moment } from './state.ts';

export interface Recorded extends Applied<Change> {
  ledger: number;
  closeTime: number;
  /** Its place in the ledger, from 1. */
  order: number;
}

/** The number by which Horizon and RPC page: ledger, transaction and operation in one. */
export const positionOf = (ledger: number, order = 0): bigint =>
  (BigInt(ledger) << 32n) | (BigInt(order) << 12n);

/** The first index at which `reached` holds, in a list where it then holds to the end. */
export function firstIndex<Item>(items: readonly Item[], reached: (item: Item) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (reached(items[middle] as Item)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Every closed ledger. An empty one costs a single number. */
export class History {
  readonly transactions: Recorded[] = [];
  #closeTimes: number[] = [];
  #skipped: { first: number; last: number }[] = [];
  #feesSoFar: bigint[] = [];
  #byHash = new Map<string, Recorded>();
  #byAccount = new Map<string, Recorded[]>();

  get latest(): Moment {
    return { sequence: this.#closeTimes.length, closeTime: this.#closeTimes.at(-1) ?? 0 };
  }

  closeTime(ledger: number): number {
    return this.#closeTimes[ledger - 1] ?? 0;
  }

  /** The oldest ledger of the last `retention`. */
  oldest(retention: number): number {
    return Math.max(1, this.latest.sequence - retention + 1);
  }

  /** Finds a fee bump by its inner hash too. */
  find(hash: string, retention: number): Recorded | undefined {
    const found = this.#byHash.get(hash.toLowerCase());
    return found && found.ledger >= this.oldest(retention) ? found : undefined;
  }

  ofAccount(address: string): readonly Recorded[] | undefined {
    return this.#byAccount.get(address);
  }

  inLedger(ledger: number): Recorded[] {
    return this.transactions.slice(this.#countThrough(ledger - 1), this.#countThrough(ledger));
  }

  feePool(ledger: number): bigint {
    return this.#feesSoFar[this.#countThrough(ledger) - 1] ?? 0n;
  }

  add(closeTime: number, transactions: Applied<Change>[]): void {
    const ledger = this.#closeTimes.push(closeTime);
    for (const [index, applied] of transactions.entries()) {
      const recorded = { ...applied, ledger, closeTime, order: index + 1 };
      this.transactions.push(recorded);
      this.#feesSoFar.push((this.#feesSoFar.at(-1) ?? 0n) + recorded.feeCharged);
      this.#byHash.set(recorded.hash, recorded);
      if (recorded.innerHash) this.#byHash.set(recorded.innerHash, recorded);
      for (const address of recorded.participants) {
        if (!this.#byAccount.get(address)?.push(recorded)) this.#byAccount.set(address, [recorded]);
      }
    }
  }

  addEmpty(closeTime: number, count: number): void {
    this.#skipped.push({ first: this.latest.sequence + 1, last: this.latest.sequence + count });
    for (let added = 0; added < count; added++) this.#closeTimes.push(closeTime);
  }

  wasSkipped(ledger: number): boolean {
    return this.#skipped.some(({ first, last }) => first <= ledger && ledger <= last);
  }

  #countThrough(ledger: number): number {
    return firstIndex(this.transactions, (transaction) => transaction.ledger > ledger);
  }
}
