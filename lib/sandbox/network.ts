import type { xdr } from '@stellar/stellar-sdk/base';
import { applyTransactions } from './apply.ts';
import type { Applied } from './apply.ts';
import { BASE_FEE, newAccount, receivable } from './entries.ts';
import type { Envelope } from './envelope.ts';
import { createFriendbot } from './friendbot.ts';
import type { Friendbot } from './friendbot.ts';
import { History } from './history.ts';
import type { Recorded } from './history.ts';
import { openJournal } from './journal.ts';
import type { JournalEvent } from './journal.ts';
import { newPool } from './market/pools.ts';
import { TransactionQueue } from './queue.ts';
import type { Admission } from './queue.ts';
import type { Call } from './soroban/call.ts';
import { lumensEntries } from './soroban/lumens.ts';
import { checkSorobanForm } from './soroban/rules.ts';
import { Runtime } from './soroban/runtime.ts';
import type { SimulationOptions } from './soroban/runtime.ts';
import { State } from './state.ts';
import type { Change, Moment, Write } from './state.ts';
import type { Simulation } from './soroban/outcomes.ts';

export const TOTAL_STROOPS = 10n ** 18n;
export const FEE_STATS_LEDGERS = 10;

export interface Settings {
  passphrase: string;
  protocolVersion: number;
  now: () => number;
  stateFile: string | undefined;
  capacity: number;
  retentionLedgers: number | undefined;
  closeMs: number;
  hostBinary: string | undefined;
}

/** The ledger itself, which Horizon, RPC and friendbot only present. */
export class Network {
  readonly settings: Settings;
  readonly state = new State();
  readonly history = new History();
  readonly queue: TransactionQueue;
  /** The bid of outside traffic in each of the last few ledgers, newest first. */
  recentSurges: (bigint | null)[] = [];
  #friendbot: Friendbot;
  #runtime: Runtime;
  #append: ((event: JournalEvent) => void) | undefined;
  #toCreate: { address: string; done: (transaction: Recorded) => void }[] = [];
  #waiting: (() => void)[] = [];

  constructor(settings: Settings) {
    const { passphrase, stateFile, capacity } = settings;
    this.settings = settings;
    this.queue = new TransactionQueue(capacity);
    this.#friendbot = createFriendbot(passphrase);
    this.#runtime = new Runtime(passphrase, settings.hostBinary);
    for (const entry of lumensEntries(passphrase)) this.state.write(entry);
    if (stateFile !== undefined) this.#append = openJournal(stateFile, (event) => this.#take(event));
    if (this.history.latest.sequence === 0) {
      const account = newAccount(this.#friendbot.address, TOTAL_STROOPS, 1);
      this.#commit({ type: 'genesis', passphrase, closeTime: this.#next().closeTime, account });
    }
  }

  submit(envelope: Envelope): Admission {
    const { sequence, closeTime } = this.#next();
    // Like stellar-core, refuse what might expire within two ledgers, or is early for the last one.
    const latestCloseTime = closeTime + Math.floor((2 * this.settings.closeMs) / 1000);
    const next = { sequence, closeTime: this.history.latest.closeTime, latestCloseTime };
    const { soroban } = envelope.inner;
    const sorobanFault =
      soroban && !checkSorobanForm(envelope) ? this.#runtime.fault(envelope, soroban) : undefined;
    return this.queue.add(envelope, this.state, { ...next, sorobanFault });
  }

  /** Runs the call as the next ledger would, over the entries of the latest. */
  simulate(call: Call, options: SimulationOptions): Promise<Simulation> {
    return this.state.frozen((view) => this.#runtime.simulate(call, options, view, this.#next()));
  }

  simulateLifetimes(tx: xdr.Transaction): Simulation | undefined {
    return this.#runtime.simulateLifetimes(tx, this.state, this.#next());
  }

  close(): void {
    const moment = this.#next();
    const { closeTime, sequence } = moment;
    const selection = this.queue.select(this.state, moment);
    const addresses = this.#toCreate.map(({ address }) => address);
    // As on the network, contracts run after every classic transaction.
    const included = selection.included.toSorted(
      (a, b) => Number(!!a.inner.soroban) - Number(!!b.inner.soroban),
    );
    const envelopes = [...this.#creations(addresses, selection.rate), ...included];
    const transactions = applyTransactions(envelopes, this.state, moment, selection.rate, this.#runtime);
    this.#commit(
      transactions.length > 0
        ? { type: 'ledger', closeTime, transactions }
        : closeTime - this.history.latest.closeTime,
    );
    this.queue.advance(selection, sequence);
    this.recentSurges = [this.queue.surge, ...this.recentSurges.slice(0, FEE_STATS_LEDGERS - 1)];
    const recorded = this.history.inLedger(sequence);
    for (const [index, { done }] of this.#toCreate.splice(0).entries()) done(recorded[index] as Recorded);
    for (const wake of this.#waiting.splice(0)) wake();
  }

  /** Closes `count` empty ledgers at once. What is queued waits, and so may be dropped. */
  skip(count: number): void {
    this.#commit({ type: 'skipped', closeTime: this.#next().closeTime, count });
    this.queue.advance({ included: [], invalid: [], rate: BASE_FEE }, this.history.latest.sequence);
    this.recentSurges = [];
  }

  nextClose(): Promise<void> {
    return new Promise((wake) => this.#waiting.push(wake));
  }

  /** Friendbot's transaction goes into the next ledger, outside the queue and its limits. */
  createAccount(address: string): Promise<Recorded> {
    return new Promise((done) => this.#toCreate.push({ address, done }));
  }

  /** What friendbot's transaction would come to, without applying it. */
  rehearseCreation(address: string): Applied {
    return applyTransactions(
      this.#creations([address], BASE_FEE),
      this.state,
      this.#next(),
      BASE_FEE,
    )[0] as Applied;
  }

  fund(address: string, stroops: bigint): void {
    const modified = this.history.latest.sequence;
    const account = this.state.account(address) ?? newAccount(address, 0n, modified);
    if (stroops < 0n || stroops > receivable(account)) {
      throw new RangeError(`${address} cannot be given ${stroops} stroops.`);
    }
    this.#commit({ type: 'funded', account: { ...account, modified, balance: account.balance + stroops } });
  }

  setPool(reserves: Record<string, bigint>): void {
    this.#commit({ type: 'pooled', pool: newPool(reserves, this.history.latest.sequence) });
  }

  #next(): Moment {
    const { sequence, closeTime } = this.history.latest;
    return { sequence: sequence + 1, closeTime: Math.max(closeTime, Math.floor(this.settings.now() / 1000)) };
  }

  #creations(addresses: string[], rate: bigint): Envelope[] {
    const sequence = this.state.account(this.#friendbot.address)?.sequence ?? 0n;
    return addresses.map((address, index) =>
      this.#friendbot.creation(address, sequence + BigInt(index + 1), rate),
    );
  }

  /** Written first: what a client has seen, a restart still knows. */
  #commit(event: JournalEvent): void {
    this.#append?.(event);
    this.#take(event);
  }

  #take(event: JournalEvent): void {
    if (typeof event === 'number') return this.history.add(this.history.latest.closeTime + event, []);
    if (event.type === 'ledger') return this.history.add(event.closeTime, this.#write(event.transactions));
    if (event.type === 'skipped') return this.history.addEmpty(event.closeTime, event.count);
    if (event.type === 'genesis') {
      if (event.passphrase !== this.settings.passphrase) {
        throw new Error(`it belongs to the network "${event.passphrase}".`);
      }
      this.history.add(event.closeTime, []);
    }
    this.state.write(event.type === 'pooled' ? event.pool : event.account);
  }

  #write(transactions: Applied[]): Applied<Change>[] {
    const write = (writes: Write[]): Change[] => writes.map((entry) => this.state.write(entry));
    const charged = transactions.map((applied) => ({ applied, fee: write(applied.effects.fee) }));
    const ran = charged.map(({ applied, fee }) => ({
      applied,
      effects: {
        fee,
        before: write(applied.effects.before),
        operations: applied.effects.operations.map(write),
      },
    }));
    return ran.map(({ applied, effects }) => ({
      ...applied,
      effects: { ...effects, refund: applied.effects.refund && write(applied.effects.refund) },
    }));
  }
}
