import { dataKey, keyOf, trustlineKey, XLM } from './entries.ts';
import type { Account, DataEntry, Entry, Offer, OwnedEntry, Pool, Trustline } from './entries.ts';

/** An entry's new value, or the key of one that is removed. */
export type Write = Entry | string;
export type Change = Readonly<{ before: Entry | undefined; after: Entry | undefined }>;

/** The ledger being closed: its number, and its close time in Unix seconds. */
export type Moment = Readonly<{ sequence: number; closeTime: number }>;

export abstract class View {
  abstract get(key: string): Entry | undefined;

  /** The keys of all offers, and perhaps of some that are gone. */
  abstract offerKeys(): Iterable<string>;

  abstract readonly lastOfferId: bigint;

  offers(): Offer[] {
    return [...new Set(this.offerKeys())].flatMap((key) => (this.get(key) as Offer | undefined) ?? []);
  }

  existing(address: string): Account {
    const account = this.account(address);
    if (!account) throw new Error(`The account ${address} is missing from the ledger.`);
    return account;
  }

  account(address: string): Account | undefined {
    return this.get(address) as Account | undefined;
  }

  trustline(owner: string, asset: string): Trustline | undefined {
    return this.get(trustlineKey(owner, asset)) as Trustline | undefined;
  }

  /** An issuer holds none of its own asset. */
  holder(owner: string, asset: string): Account | Trustline | undefined {
    return asset === XLM ? this.account(owner) : this.trustline(owner, asset);
  }

  data(owner: string, name: string): DataEntry | undefined {
    return this.get(dataKey(owner, name)) as DataEntry | undefined;
  }
}

/** The state as it was, whatever has been written since. */
class Snapshot extends View {
  readonly overwritten = new Map<string, Entry | undefined>();
  readonly lastOfferId: bigint;
  #state: View;

  constructor(state: View) {
    super();
    this.lastOfferId = state.lastOfferId;
    this.#state = state;
  }

  get(key: string): Entry | undefined {
    return this.overwritten.has(key) ? this.overwritten.get(key) : this.#state.get(key);
  }

  offerKeys(): string[] {
    const gone = [...this.overwritten].filter(([, entry]) => entry?.kind === 'offer');
    return [...this.#state.offerKeys(), ...gone.map(([key]) => key)];
  }
}

/** The entries as of the last closed ledger. */
export class State extends View {
  lastOfferId = 0n;
  #entries = new Map<string, Entry>();
  #offerKeys = new Set<string>();
  #poolKeys = new Set<string>();
  #keysByOwner = new Map<string, Set<string>>();
  #snapshots = new Set<Snapshot>();

  get(key: string): Entry | undefined {
    return this.#entries.get(key);
  }

  offerKeys(): Iterable<string> {
    return this.#offerKeys;
  }

  pools(): Pool[] {
    return [...this.#poolKeys].map((key) => this.get(key) as Pool);
  }

  /** Every address that owns an entry, or once did. */
  owners(): string[] {
    return [...this.#keysByOwner.keys()];
  }

  ownedBy(owner: string): OwnedEntry[] {
    return [...(this.#keysByOwner.get(owner) ?? [])].map((key) => this.get(key) as OwnedEntry);
  }

  /** Lets `read` see one ledger to its end, though others close meanwhile. */
  async frozen<Result>(read: (view: View) => Promise<Result>): Promise<Result> {
    const snapshot = new Snapshot(this);
    this.#snapshots.add(snapshot);
    try {
      return await read(snapshot);
    } finally {
      this.#snapshots.delete(snapshot);
    }
  }

  write(write: Write): Change {
    const key = typeof write === 'string' ? write : keyOf(write);
    const before = this.get(key);
    for (const { overwritten } of this.#snapshots) if (!overwritten.has(key)) overwritten.set(key, before);
    if (typeof write === 'string') {
      this.#entries.delete(key);
      this.#offerKeys.delete(key);
      if (before && 'owner' in before) this.#keysByOwner.get(before.owner)?.delete(key);
      return { before, after: undefined };
    }
    this.#entries.set(key, write);
    if (write.kind === 'pool') this.#poolKeys.add(key);
    if (write.kind === 'offer') {
      this.#offerKeys.add(key);
      if (write.offerId > this.lastOfferId) this.lastOfferId = write.offerId;
    }
    if ('owner' in write) {
      this.#keysByOwner.set(write.owner, (this.#keysByOwner.get(write.owner) ?? new Set<string>()).add(key));
    }
    return { before, after: write };
  }
}

/** Changes on top of another view, which are either merged into it or thrown away. */
export class Draft extends View {
  readonly moment: Moment;
  lastOfferId: bigint;
  /** By account, who sponsors the entries that it makes, until the transaction ends that. */
  sponsors: ReadonlyMap<string, string>;
  #base: View;
  #offerKeys: string[] = [];
  #writes = new Map<string, Write>();

  constructor(base: View, moment: Moment) {
    super();
    this.#base = base;
    this.moment = moment;
    this.lastOfferId = base.lastOfferId;
    this.sponsors = base instanceof Draft ? base.sponsors : new Map();
  }

  get(key: string): Entry | undefined {
    const write = this.#writes.get(key) ?? this.#base.get(key);
    return typeof write === 'string' ? undefined : write;
  }

  offerKeys(): string[] {
    return [...this.#base.offerKeys(), ...this.#offerKeys];
  }

  put(entry: Entry): void {
    if (entry.kind === 'offer' && entry.offerId > this.lastOfferId) {
      this.lastOfferId = entry.offerId;
      this.#offerKeys.push(keyOf(entry));
    }
    this.#writes.set(keyOf(entry), { ...entry, modified: this.moment.sequence });
  }

  remove(entry: Entry): void {
    this.#writes.set(keyOf(entry), keyOf(entry));
  }

  fork(): Draft {
    return new Draft(this, this.moment);
  }

  /** Takes over a fork's changes, and returns them. */
  merge(fork: Draft): Write[] {
    for (const [key, write] of fork.#writes) this.#writes.set(key, write);
    this.#offerKeys.push(...fork.#offerKeys);
    this.lastOfferId = fork.lastOfferId;
    this.sponsors = fork.sponsors;
    return [...fork.#writes.values()];
  }
}
