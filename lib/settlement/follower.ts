import { LRUCache } from 'lru-cache';
import { secondsToNextLook } from '../core/backoff.ts';
import { describeError, type Logger } from '../core/log.ts';
import type { Runtime } from '../core/runtime.ts';
import type { Database } from '../db/database.ts';
import type { Attempt, Envelope } from '../db/schema/attempts.ts';
import { type Ledger, type LedgerHead, LedgerUnavailableError } from '../stellar/ledger.ts';
import type { Soroban } from '../stellar/soroban/soroban.ts';
import type { LedgerWatch } from '../stellar/watch.ts';
import { listDue, lookLater } from './attempts.ts';
import { endLease, takeLease } from './lease.ts';
import { seekNonceProof } from './nonces.ts';
import { agreesUnpaid, type Doubts, hasPaid, type Proof, type SecondServer, seekProof } from './proof.ts';

// One loop for the whole deployment, which learns what each ledger did to the live attempts.

/** A node keeps a transaction for four ledgers before it drops it. */
const RESEND_AFTER_LEDGERS = 3;
/** Proof is due a ledger or two after an attempt has expired. */
const OVERDUE_SECONDS = 60;
const SECONDS_PER_LEDGER = 5;
/** Up to this many are looked up one by one, so that a look-up that fails or hangs delays no other. */
const FEW = 8;
const PAUSE_MS = 1_000;

export interface FollowerServices {
  db: Database;
  ledger: Ledger;
  soroban?: Soroban | undefined;
  second?: SecondServer | undefined;
  watch: LedgerWatch;
  runtime: Runtime;
  log: Logger;
  config: { claimSeconds: number; pollSeconds: number };
}

/** What the pipeline does for the follower. */
export interface Gates {
  mayResend(envelope: Envelope): Promise<boolean>;
  /** The request for its signature, or the answer, may have been lost. */
  askAgain(attempt: Attempt): Promise<void>;
  record(attempt: Attempt, proof: Proof): Promise<void>;
  /** Has the next invocation take over. */
  handOver(): Promise<void>;
}

/** What this process has seen of an envelope. It only saves requests, so losing it costs nothing else. */
interface Notes extends Doubts {
  sendAtLedger: number;
  searchedThrough: number;
}

export class Follower {
  readonly #services: FollowerServices;
  readonly #gates: Gates;
  readonly #notes = new LRUCache<string, Notes>({ max: 10_000 });
  readonly #looks = new Map<string, Promise<boolean>>();
  readonly #askedAt = new LRUCache<string, number>({ max: 10_000 });
  #running = false;
  #nudged = false;

  constructor(services: FollowerServices, gates: Gates) {
    this.#services = services;
    this.#gates = gates;
  }

  /** Whether this process is following, and so will see an attempt that has just been stored. */
  nudge(): boolean {
    return (this.#nudged = this.#running);
  }

  /** Follows until nothing is live or this invocation's time is up, unless someone else is following. */
  async run(): Promise<void> {
    if (this.nudge()) return;
    const { db, runtime, config } = this.#services;
    const holder = runtime.newId('follower');
    const deadline = runtime.now() + config.pollSeconds * 1000;
    this.#running = true;
    try {
      while (await takeLease(db.sql, holder, config.claimSeconds)) {
        await this.#followUntil(deadline, holder).finally(() => endLease(db.sql, holder));
        // Whoever stored an attempt while we had the lease has left it to us.
        this.#nudged = false;
        if ((await listDue(db.sql)).length === 0 && !this.#nudged) return;
        if (runtime.now() >= deadline) break;
      }
    } finally {
      this.#running = false;
    }
    if (runtime.now() >= deadline) await this.#gates.handOver();
  }

  /** Gate 7's sending. The same bytes are offered again until the ledger gives proof. */
  async send(envelope: Envelope, signedXdr: string, seen = envelope.builtAtLedger): Promise<void> {
    const notes = this.#notesOf(envelope);
    notes.sendAtLedger = Infinity;
    const answer = await this.#despiteOutage(this.#services.ledger.submit(signedXdr), envelope).finally(
      () => (notes.sendAtLedger = seen + 1),
    );
    if (answer?.status === 'pending' || answer?.status === 'duplicate')
      notes.sendAtLedger = seen + RESEND_AFTER_LEDGERS;
    if (answer?.status !== 'refused') return;
    notes.sequenceRefused ||= answer.code === 'tx_bad_seq';
    this.#services.log.info('submission_refused', {
      intentId: envelope.intentIds[0],
      txHash: envelope.id,
      code: answer.code,
    });
  }

  #notesOf({ id, builtAtLedger }: Envelope): Notes {
    const notes = this.#notes.get(id) ?? {
      // Another process has sent it, and it lands in one of the next two ledgers.
      sendAtLedger: builtAtLedger + 2,
      searchedThrough: builtAtLedger,
      expiredAtLedger: null,
      sequenceRefused: false,
    };
    this.#notes.set(id, notes);
    return notes;
  }

  async #despiteOutage<Result>(request: Promise<Result>, about?: Attempt): Promise<Result | null> {
    try {
      return await request;
    } catch (error) {
      if (!(error instanceof LedgerUnavailableError)) throw error;
      this.#services.log.warn('ledger_unavailable', {
        intentId: about?.intentIds[0],
        error: describeError(error),
      });
      return null;
    }
  }

  async #followUntil(deadline: number, holder: string): Promise<void> {
    const { db, watch, runtime, config } = this.#services;
    const heartbeatMs = (config.claimSeconds * 1000) / 3;
    let renewAt = runtime.now() + heartbeatMs;
    let seen = 0;
    try {
      do {
        const head = await this.#despiteOutage(watch.after(seen, heartbeatMs));
        if (!head) {
          if (await this.#putOffAll()) return;
          await runtime.sleep(PAUSE_MS);
        } else if (head.sequence > seen) {
          seen = head.sequence;
          // After the head, so that whatever landed by then is in the list.
          const looks = this.#lookAtAll(await listDue(db.sql), head);
          const stillLive = await Promise.race([
            Promise.all(looks),
            runtime.sleep(PAUSE_MS).then(() => [true]),
          ]);
          if (!stillLive.includes(true)) return;
        }
        if (runtime.now() < renewAt) continue;
        if (!(await takeLease(db.sql, holder, config.claimSeconds))) return;
        renewAt = runtime.now() + heartbeatMs;
      } while (runtime.now() < deadline);
    } finally {
      await Promise.all(this.#looks.values());
    }
  }

  /** With no ledger to go by, our own clock says when to stop asking each second. True if nothing is left due. */
  async #putOffAll(): Promise<boolean> {
    const { db, runtime } = this.#services;
    const due = await listDue(db.sql);
    const ageOf = ({ createdAt }: Attempt): number => (runtime.now() - createdAt.getTime()) / 1000;
    if (due.some((attempt) => ageOf(attempt) < OVERDUE_SECONDS)) return false;
    for (const attempt of due) await lookLater(db.sql, attempt, secondsToNextLook(ageOf(attempt)));
    return true;
  }

  /** Each answers whether its attempt is still to be looked at. One that is slow is left to finish by itself. */
  #lookAtAll(due: Attempt[], head: LedgerHead): Promise<boolean>[] {
    const { ledger, log } = this.#services;
    const ready = due.filter(
      ({ id, builtAtLedger }) => builtAtLedger < head.sequence && !this.#looks.has(id),
    );
    const crowd = new Map<string, Notes>();
    for (const attempt of ready) {
      if (attempt.type !== 'envelope') continue;
      const notes = this.#notesOf(attempt);
      if (head.closeTime > attempt.maxTime) notes.expiredAtLedger ??= head.sequence;
      if (notes.expiredAtLedger === null && !notes.sequenceRefused) crowd.set(attempt.id, notes);
    }
    if (crowd.size <= FEW) crowd.clear();

    async function searchCrowd(): Promise<Map<string, Proof>> {
      const after = Math.min(...[...crowd.values()].map(({ searchedThrough }) => searchedThrough));
      const { found, through } = await ledger.findAll([...crowd.keys()], after, head.sequence);
      const proofs = new Map<string, Proof>(
        found.map((transaction) => [transaction.hash, { outcome: 'landed', transaction }]),
      );
      // Not one that was found, in case its proof is not recorded.
      for (const [id, notes] of crowd) if (!proofs.has(id)) notes.searchedThrough = through;
      return proofs;
    }
    const landed = crowd.size > 0 ? this.#despiteOutage(searchCrowd()) : undefined;

    for (const attempt of ready) {
      const proof =
        landed && crowd.has(attempt.id)
          ? landed.then((proofs) => proofs?.get(attempt.id) ?? null)
          : this.#despiteOutage(this.#seek(attempt), attempt);
      const look = this.#act(attempt, head, proof).catch((error: unknown) => {
        log.error('follow_failed', { intentId: attempt.intentIds[0], error: describeError(error) });
        return true;
      });
      this.#looks.set(
        attempt.id,
        look.finally(() => this.#looks.delete(attempt.id)),
      );
    }
    return due.map(({ id }) => this.#looks.get(id) ?? Promise.resolve(true));
  }

  async #seek(attempt: Attempt): Promise<Proof | null> {
    const { db, ledger, soroban } = this.#services;
    if (attempt.type === 'envelope') return seekProof(ledger, attempt, this.#notesOf(attempt));
    if (!soroban)
      throw new LedgerUnavailableError('STELLAR_RPC_URL is no longer set, and contracts need it.');
    return seekNonceProof(db.sql, soroban, attempt);
  }

  async #isAgreed(attempt: Attempt, proof: Proof): Promise<boolean> {
    const { second, log } = this.#services;
    if (!second || hasPaid(proof) || proof.outcome === 'unproven') return true;
    const agreed = await this.#despiteOutage(
      agreesUnpaid(second, attempt, proof.outcome === 'landed'),
      attempt,
    );
    if (agreed === false) log.warn('second_server_disagrees', { intentId: attempt.intentIds[0] });
    return agreed === true;
  }

  async #act(attempt: Attempt, head: LedgerHead, sought: Promise<Proof | null>): Promise<boolean> {
    const { db, config } = this.#services;
    const proof = await sought;
    if (proof && (await this.#isAgreed(attempt, proof))) {
      await this.#gates.record(attempt, proof);
      this.#notes.delete(attempt.id);
      return false;
    }
    const overdue =
      attempt.type === 'envelope'
        ? head.closeTime - attempt.maxTime
        : (head.sequence - attempt.expiresAtLedger) * SECONDS_PER_LEDGER;
    if (overdue > OVERDUE_SECONDS) {
      // An entry waits for the account's history, which any sweep may bring.
      const longest = attempt.type === 'entry' ? config.claimSeconds : Infinity;
      await lookLater(db.sql, attempt, Math.min(secondsToNextLook(overdue), longest));
      return false;
    }
    if (overdue > 0 || attempt.refusal) return true;
    if (attempt.type === 'entry' || attempt.signedXdr === null) {
      const now = this.#services.runtime.now();
      if (now < (this.#askedAt.get(attempt.id) ?? attempt.createdAt.getTime()) + config.claimSeconds * 500)
        return true;
      this.#askedAt.set(attempt.id, now);
      await this.#gates.askAgain(attempt);
      return true;
    }
    if (head.sequence >= this.#notesOf(attempt).sendAtLedger && (await this.#gates.mayResend(attempt)))
      await this.send(attempt, attempt.signedXdr, head.sequence);
    return true;
  }
}
