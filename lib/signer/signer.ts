import type { Transaction } from '@stellar/stellar-sdk/base';
import type { Pins } from '../kinds/pins.ts';
import type { KeyOwner } from '../queue/messages.ts';

export interface Signer {
  getAccountId(): string;
  getNetworkPassphrase(): string;
  /** Adds this key's signature and returns the transaction. */
  sign(transaction: Transaction): Promise<Transaction>;
}

/** A key that the signer function holds. */
export interface KeySigner extends Signer {
  /** For 32 bytes that the signer has derived itself, never for a caller's. */
  signHash(hash: Uint8Array): Promise<Uint8Array>;
}

/** Where keys live. A new kind of key store is one more of these, and changes no gate. */
export interface Keyring {
  /**
   * Safe to repeat and to race: an owner's first key is its key for good. `beforeMaking` must have finished
   * before a key is made, and must not run for one that exists.
   */
  create(owner: KeyOwner, beforeMaking?: () => Promise<void>): Promise<KeySigner>;
  /** Never makes a key: one that is certainly missing is a `SignerRefusal`. */
  open(owner: KeyOwner): Promise<KeySigner>;
}

/** A "no" that asking again will not change. Any other error means "try again". */
export class SignerRefusal extends Error {
  override readonly name = 'SignerRefusal';
  readonly code: string;
  /** Those of a pack that are at fault, if not all are. */
  readonly intentIds: string[] | undefined;

  constructor(code: string, message: string, intentIds?: string[]) {
    super(message);
    this.code = code;
    this.intentIds = intentIds;
  }
}

/** Limits that come from the deployment, out of the database's reach. */
export interface SignerCeilings {
  networkPassphrase: string;
  /** Stroops per payment, by asset; an asset that is not listed is refused. Null sets no ceiling. */
  maxAmounts: ReadonlyMap<string, bigint> | null;
  /** The same, for all that is signed for one account in a UTC day. */
  dailyAmounts: ReadonlyMap<string, bigint> | null;
  /** Stroops of bids for one account in a UTC day. */
  dailyFees: bigint | null;
  /** Base reserves that one funder takes on in a UTC day. */
  dailyReserves: bigint;
  maxFee: bigint;
  /** What a Soroban transaction may pay on top of that. */
  maxResourceFee: bigint;
  pins: Pins;
  /** How far ahead of the signer's clock an envelope may expire. */
  maxTimeoutSeconds: number;
}
