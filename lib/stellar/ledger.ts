import type { Memo } from '../core/memo.ts';
import type { Conversion } from '../kinds/plan.ts';

/** What Purser asks of a Stellar server. Amounts are stroops, times are Unix seconds. */
export interface Ledger {
  network(): Promise<NetworkInfo>;
  head(): Promise<LedgerHead>;
  /** Null if the server does not have that ledger. */
  closeTime(sequence: number): Promise<number | null>;
  fees(): Promise<FeeStats>;
  /**
   * Reads `G…` accounts, never from a cache or from a request that began before this call.
   * Trustlines for `assets` (`CODE:ISSUER`) are always reported; a server may report others too.
   */
  accounts(addresses: readonly string[], assets: readonly string[]): Promise<AccountsView>;
  /** The best few, cheapest first. A quote reserves nothing. Null from a server that finds no paths, as RPC does not. */
  paths(conversion: Conversion): Promise<PathQuote[] | null>;
  submit(envelopeXdr: string): Promise<Submission>;
  find(hash: string): Promise<Lookup>;
  /**
   * Those of `hashes` that landed after ledger `after`, up to `through`, by looking each up or by reading whole
   * ledgers, whichever takes fewer requests. A look-up also finds one outside that range. A miss proves nothing.
   */
  findAll(hashes: readonly string[], after: number, through: number): Promise<Findings>;
  /**
   * The transaction that used up or jumped over `sequence` of `source`. `sinceLedger` must be no later
   * than the ledger at which ours was signed.
   * Null means that this server cannot show one, which proves nothing.
   */
  findBySequence(source: string, sequence: bigint, sinceLedger: number): Promise<LedgerTransaction | null>;
  /**
   * Reads each span from its start, in whole ledgers and with a bounded number of requests. It stops
   * sooner once `enough` says so. Transactions are left out by a node that lags, and where their changes
   * cannot be read, so check the balances.
   * A span that cannot be read while others can is left out.
   */
  history(spans: readonly HistorySpan[], enough: () => boolean): Promise<AccountHistory[]>;
  /**
   * The same from whole ledgers, at one price for any number of `G…` accounts. Where `keepsAccountHistory`, the
   * server also counts each ledger's transactions, so that none is left out and the balances need no check.
   */
  scan(spans: readonly HistorySpan[], enough: () => boolean): Promise<AccountHistory[]>;
  /** If not, `history` reads whole ledgers too. It always does for contracts. Asks the server nothing. */
  keepsAccountHistory(): Promise<boolean>;
  /** How many accounts' history may be read in a minute. Asks the server nothing. */
  historyAllowance(): Promise<number>;
}

export interface NetworkInfo {
  passphrase: string;
  protocolVersion: number;
}

export interface LedgerHead {
  sequence: number;
  closeTime: number;
  baseFee: bigint;
  baseReserve: bigint;
}

export interface FeeStats {
  /** The 90th percentile of what recent classic transactions were charged per operation. */
  goingRate: bigint;
}

export interface PathQuote {
  /** The assets between the two ends. */
  path: string[];
  cost: bigint;
}

export interface AccountsView {
  /** Every account is at least as new as this ledger. Null when the server does not say. */
  asOf: number | null;
  /** An address that is absent here does not exist. */
  accounts: ReadonlyMap<string, LedgerAccount>;
  /** The last ledger that changed each account or any trustline of it. Infinity where the server cannot tell. */
  changedAt: ReadonlyMap<string, number>;
}

export interface Holding {
  balance: bigint;
  buyingLiabilities: bigint;
  sellingLiabilities: bigint;
}

export interface Trustline extends Holding {
  limit: bigint;
  /** Fully authorised: one that may only maintain liabilities can neither send nor receive. */
  authorized: boolean;
}

export interface LedgerAccount extends Holding {
  address: string;
  sequence: bigint;
  subentries: number;
  sponsoring: number;
  sponsored: number;
  /** Who holds the account's own reserve. Only Horizon says. */
  sponsor?: string;
  thresholds: { low: number; medium: number; high: number };
  /** Weight by key, the master key included. */
  signers: ReadonlyMap<string, number>;
  /** SEP-29. */
  memoRequired: boolean;
  trustlines: ReadonlyMap<string, Trustline>;
}

/** One node's answer to one attempt. None of these says whether the transaction will land. */
export type Submission =
  { status: 'pending' | 'duplicate' | 'try_again_later' } | { status: 'refused'; code: string };

export interface LedgerTransaction {
  /** Of a fee bump, the inner hash. */
  hash: string;
  ledger: number;
  closeTime: number;
  successful: boolean;
  /** What the transaction's own source paid: nothing when someone else's fee bump carried it. */
  feeCharged: bigint;
  /** Horizon's name for the first failed operation's result, else the transaction's; `unknown` if undecodable. */
  resultCode: string;
  resultXdr: string;
  envelopeXdr: string;
}

export interface Findings {
  found: LedgerTransaction[];
  /** The last ledger that was read whole, and at least `after`. Look-ups are taken to cover the range. */
  through: number;
}

/** One account's ledgers after `after`, up to and including `through`. */
export interface HistorySpan {
  /** Comes back with its history, as several spans may have one address. */
  tag?: string;
  /** `G…`, or `C…` for an account contract. */
  address: string;
  /** The passphrase, by which an asset's own contract is known. */
  network: string;
  after: number;
  through: number;
}

/** `through` is how far the reading got. */
export interface AccountHistory extends HistorySpan {
  /** The server keeps nothing before this ledger. */
  oldestLedger: number;
  /** Those that changed its balances or that it signed, oldest first. */
  transactions: AccountTransaction[];
}

/** What one operation did to one balance. */
export interface BalanceChange {
  asset: string;
  /** Below zero for money that left. */
  amount: bigint;
  /** As the operation spells it, so perhaps muxed. */
  counterparty: string | null;
  /** Its issuer took it; someone took the account's offer; or the account itself had to sign for it. */
  cause?: 'clawback' | 'offer' | 'signature';
}

export interface AccountTransaction extends LedgerTransaction {
  /** Its place in the ledger, from 1. */
  order: number;
  memo: Memo | null;
  /** What this account paid. It is in none of the `changes`. */
  feePaid: bigint;
  changes: BalanceChange[];
  /** The account is a source of the transaction or of an operation, or gave an auth entry that was used. */
  signed: boolean;
  /** It is such a source. Unlike an auth entry, which may be there unused, that proves its signature. */
  asSource: boolean;
  /** The weights that it gave the account's signers, by key, and its `low`, `medium` and `high` thresholds. */
  weights: Record<string, number>;
  /** It removed the account. A balance of nothing does not tell, since reserves can be sponsored. */
  merged?: true;
  /** Of the account's auth entries, if the transaction succeeded. */
  nonces: bigint[];
  /** The contract that it called. */
  contractId: string | null;
}

/** The ledgers that a single not-found answer is known to have searched. */
export interface SearchedHistory {
  oldestLedger: number;
  latestCloseTime: number;
}

export type Lookup =
  { found: true; transaction: LedgerTransaction } | { found: false; searched: SearchedHistory | null };

/** The server gave no usable answer. It says nothing about any transaction. */
export class LedgerUnavailableError extends Error {
  override readonly name = 'LedgerUnavailableError';
  readonly code: string = 'ledger_unavailable';
}

/** Leaves out each read whose server is unavailable, unless that leaves nothing. */
export async function availableOf<Item>(reads: Promise<Item | Item[]>[]): Promise<Item[]> {
  const settled = await Promise.allSettled(reads);
  const items = settled.flatMap((read) => (read.status === 'fulfilled' ? read.value : []));
  for (const read of settled) {
    if (read.status === 'fulfilled') continue;
    if (items.length === 0 || !(read.reason instanceof LedgerUnavailableError)) throw read.reason;
  }
  return items;
}
