import { StrKey, xdr } from '@stellar/stellar-sdk/base';
import { BASE_RESERVE } from '../entries.ts';
import type { Envelope, Transaction } from '../envelope.ts';
import type { Moment, View } from '../state.ts';
import { callOf } from './call.ts';
import type { Call, Declaration } from './call.ts';
import { Host, HostRefusal } from './host.ts';
import { type Apply, lifetimeOperation, Lifetimes } from './lifetimes.ts';
import { sorobanFault } from './rules.ts';
import { storedAt } from './storage.ts';
import type { Simulation, Execution } from './outcomes.ts';

export interface SimulationOptions {
  authMode?: string;
  useUpgradedAuth?: boolean;
  instructionLeeway?: number;
}

const declared = ({ data, size }: Declaration): object => ({
  transactionData: data.toXdr('base64'),
  transactionSize: size,
});

/** The real Soroban host, over this network's entries. */
export class Runtime {
  #host: Host;
  #passphrase: string;
  #simulations = 0;
  #lifetimes: Lifetimes;

  constructor(passphrase: string, binary: string | undefined) {
    this.#host = new Host(binary);
    this.#passphrase = passphrase;
    this.#lifetimes = new Lifetimes(passphrase);
  }

  /** Why a validator would refuse the transaction as `tx_soroban_invalid`. No state changes the answer. */
  fault(envelope: Envelope, declaration: Declaration): string | undefined {
    const fault = sorobanFault(envelope);
    if (fault) return fault;
    try {
      const reply = this.#host.run({ op: 'validate', ...declared(declaration) });
      return (reply as { invalid: string | null }).invalid ?? undefined;
    } catch (error) {
      if (error instanceof HostRefusal) return error.message;
      throw error;
    }
  }

  async simulate(call: Call, options: SimulationOptions, view: View, at: Moment): Promise<Simulation> {
    // No two simulations record the same nonce, and yet a run repeats exactly.
    const seed = `${at.sequence} ${at.closeTime} ${this.#simulations++}`;
    const request = { op: 'simulate', ledger: this.#ledger(at), seed, ...call, ...options };
    try {
      return (await this.#host.converse(request, (key) =>
        storedAt(view, xdr.LedgerKey.fromXdr(key, 'base64')),
      )) as Simulation;
    } catch (error) {
      if (error instanceof HostRefusal) return { error: error.message };
      throw error;
    }
  }

  /** Undefined unless the transaction extends or restores entries. */
  simulateLifetimes(tx: xdr.Transaction, view: View, at: Moment): Simulation | undefined {
    const operation = lifetimeOperation(tx);
    return operation && this.#lifetimes.simulate(this.#applyAt(at), tx, operation, view, at);
  }

  /** Changes nothing: the caller stores the result. */
  execute({ body, hash }: Transaction, declaration: Declaration, view: View, at: Moment): Execution {
    const operation = lifetimeOperation(body);
    if (operation) return this.#lifetimes.execute(this.#applyAt(at), operation, declaration, view, at);
    const { readOnly, readWrite } = declaration.data.resources.footprint;
    const entries = [...readOnly, ...readWrite].flatMap((key) => storedAt(view, key) ?? []);
    const ledger = { ...this.#ledger(at), entries };
    const request = { op: 'apply', ledger, seed: `${at.sequence} ${hash}`, ...callOf(body) };
    return this.#host.run({ ...request, ...declared(declaration) }) as Execution;
  }

  #applyAt(at: Moment): Apply {
    const source = StrKey.encodeEd25519PublicKey(Buffer.alloc(32));
    return (hostFunction, declaration, entries) =>
      this.#host.run({
        op: 'apply',
        ledger: { ...this.#ledger(at), entries },
        source,
        hostFunction,
        ...declared(declaration),
      }) as Execution;
  }

  #ledger({ sequence, closeTime }: Moment): object {
    return { networkPassphrase: this.#passphrase, sequence, closeTime, baseReserve: Number(BASE_RESERVE) };
  }
}
