export const BASE_FEE = 100n;
export const BASE_RESERVE = 5_000_000n;
export const INT64_MAX = 2n ** 63n - 1n;
export const XLM = 'XLM';

export const ACCOUNT_FLAG = { required: 1, revocable: 2, immutable: 4, clawback: 8 } as const;
export const TRUST_FLAG = { authorized: 1, maintainLiabilities: 2, clawback: 4 } as const;

/** `key` is a G, T, X or P strkey. */
export type Signer = Readonly<{ key: string; weight: number; sponsor?: string | undefined }>;

/** A `sponsor` holds the entry's reserve in its owner's place. */
type Owned = { owner: string; modified: number; sponsor?: string | undefined };
type Holding = { balance: bigint; buying: bigint; selling: bigint; flags: number };

export type Account = Readonly<
  Owned &
    Holding & {
      kind: 'account';
      sequence: bigint;
      sequenceLedger: number;
      sequenceTime: number;
      subentries: number;
      sponsoring: number;
      sponsored: number;
      inflationDestination: string | null;
      homeDomain: string;
      masterWeight: number;
      thresholds: Readonly<{ low: number; medium: number; high: number }>;
      signers: readonly Signer[];
    }
>;
/** `asset` is CODE:ISSUER. */
export type Trustline = Readonly<Owned & Holding & { kind: 'trustline'; asset: string; limit: bigint }>;
/** `value` is base64. */
export type DataEntry = Readonly<Owned & { kind: 'data'; name: string; value: string }>;

/** `n / d` of what is bought, for each one sold. */
export type Price = Readonly<{ n: number; d: number }>;
export type Offer = Readonly<
  Owned & {
    kind: 'offer';
    offerId: bigint;
    sells: string;
    buys: string;
    amount: bigint;
    price: Price;
    passive: boolean;
  }
>;
/** A constant-product liquidity pool. `poolId` is hex. */
export type Pool = Readonly<{
  kind: 'pool';
  poolId: string;
  assetA: string;
  assetB: string;
  reserveA: bigint;
  reserveB: bigint;
  shares: bigint;
  holders: number;
  modified: number;
}>;

/** Contract data or code. `key` and `data` are base64 XDR, and `keyHash` is the key's SHA-256 in hex. */
export type ContractEntry = Readonly<{
  kind: 'contract';
  keyHash: string;
  key: string;
  data: string;
  modified: number;
}>;
/** The last ledger in which a contract entry is live. */
export type Lifetime = Readonly<{ kind: 'lifetime'; keyHash: string; liveUntil: number; modified: number }>;

export type OwnedEntry = Account | Trustline | DataEntry | Offer;
/** Entries never change in place, so history shares them with the state. */
export type Entry = OwnedEntry | Pool | ContractEntry | Lifetime;

export const trustlineKey = (owner: string, asset: string): string => `${owner} trusts ${asset}`;
export const dataKey = (owner: string, name: string): string => `${owner} data ${name}`;
export const offerKey = (owner: string, offerId: bigint): string => `${owner} offers ${offerId}`;
export const poolKey = (poolId: string): string => `pool ${poolId}`;
export const contractKey = (keyHash: string): string => `contract ${keyHash}`;
export const lifetimeKey = (keyHash: string): string => `lifetime ${keyHash}`;

export function keyOf(entry: Entry): string {
  if (entry.kind === 'contract') return contractKey(entry.keyHash);
  if (entry.kind === 'lifetime') return lifetimeKey(entry.keyHash);
  if (entry.kind === 'account') return entry.owner;
  if (entry.kind === 'offer') return offerKey(entry.owner, entry.offerId);
  if (entry.kind === 'pool') return poolKey(entry.poolId);
  return entry.kind === 'trustline'
    ? trustlineKey(entry.owner, entry.asset)
    : dataKey(entry.owner, entry.name);
}

export const startingSequence = (ledger: number): bigint => BigInt(ledger) << 32n;

export function newAccount(owner: string, balance: bigint, ledger: number): Account {
  return {
    kind: 'account',
    owner,
    modified: ledger,
    balance,
    buying: 0n,
    selling: 0n,
    flags: 0,
    sequence: startingSequence(ledger),
    sequenceLedger: 0,
    sequenceTime: 0,
    subentries: 0,
    sponsoring: 0,
    sponsored: 0,
    inflationDestination: null,
    homeDomain: '',
    masterWeight: 1,
    thresholds: { low: 0, medium: 0, high: 0 },
    signers: [],
  };
}

export function spendable(holder: Account | Trustline): bigint {
  const reserves =
    holder.kind === 'account' ? 2 + holder.subentries + holder.sponsoring - holder.sponsored : 0;
  return holder.balance - holder.selling - BigInt(reserves) * BASE_RESERVE;
}

export function receivable(holder: Account | Trustline): bigint {
  return (holder.kind === 'account' ? INT64_MAX : holder.limit) - holder.balance - holder.buying;
}
