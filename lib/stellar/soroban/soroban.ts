import type { xdr } from '@stellar/stellar-sdk/base';
import type { Call } from '../../kinds/calls.ts';
import type { FeeStats } from '../ledger.ts';
import type { ReadEntries } from '../rpc/entries.ts';
import type { Lifetimes } from './lifetimes.ts';
import type { ContractRun } from './contract-run.ts';

/** What Purser asks of Stellar RPC about contracts. No answer is a `LedgerUnavailableError`. */
export interface Soroban extends Lifetimes {
  /** Without `auth`, it records whose authorisation the call would need. With it, it checks those entries. */
  simulate(call: Call, source: string, auth?: xdr.SorobanAuthorizationEntry[]): Promise<ContractRun>;
  /** Soroban transactions bid against each other, not against classic ones. */
  fees(): Promise<FeeStats>;
  /** Archived entries are found too. */
  entries: ReadEntries;
  nonce(address: string, nonce: bigint): Promise<NonceState>;
  /** Set if the server is a sandbox that cannot run contracts. It says what to do. */
  missingHost(): Promise<string | null>;
}

export interface NonceState {
  asOf: number;
  /** The ledger that used it. Null if the chain does not, or does no longer, remember one. */
  usedAt: number | null;
}

/** A source that nobody can sign for, so that a simulation asks for the payer's own entry. */
export const NO_SOURCE = 'GAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAWHF';
