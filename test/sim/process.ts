import { Refusal } from '../../lib/core/refusal.ts';
import { describeError, type LogFields, type Logger } from '../../lib/core/log.ts';
import type { Runtime } from '../../lib/core/runtime.ts';
import { LedgerUnavailableError } from '../../lib/stellar/ledger.ts';
import { InjectedFault, type World } from './world.ts';

/** What a dead process gets from every call, so that no catch or finally block of its has any effect. */
export const never = () => new Promise<never>(() => {});

export type Outcome<Value> = { value: Value } | { refusal: Refusal } | { lost: true };

const AFTER_AN_EFFECT = new Set(['after a commit', 'after a send', 'after a submission']);

/** What is logged in place of an error, which must not hide one that nobody injected. */
const SWALLOWED = new Set(['sweep_failed', 'hint_lost', 'follow_failed']);

const isInjected = (error: unknown): boolean =>
  error instanceof InjectedFault ||
  error instanceof LedgerUnavailableError ||
  (error instanceof Error && isInjected(error.cause));

/** One instance of a function. It runs any number of invocations at once, and they die together. */
export class Process {
  readonly world: World;
  readonly name: string;
  readonly runtime: Runtime;
  readonly log: Logger;
  alive = true;
  readonly #mourners = new Set<() => void>();

  constructor(world: World, name: string, skewMs: () => number) {
    this.world = world;
    this.name = name;
    this.runtime = {
      now: () => world.scheduler.now + skewMs(),
      sleep: (ms) => this.sleep(ms),
      newId: (prefix) => world.newId(prefix),
    };
    const write = (event: string, fields: LogFields = {}) => {
      if (this.alive) world.trace(name, `${event} ${JSON.stringify(fields)}`);
    };
    const watch = (event: string, fields: LogFields = {}) => {
      write(event, fields);
      const swallowed = SWALLOWED.has(event);
      const injected = /^(InjectedFault|LedgerUnavailableError)/.test(String(fields.error));
      if (this.alive && (event === 'signature_invalid' || (swallowed && !injected)))
        world.violate('No surprise', `${name} logged ${event} ${JSON.stringify(fields)}`);
    };
    this.log = { info: write, warn: watch, error: watch };
  }

  async sleep(ms: number) {
    if (this.alive) await this.world.scheduler.sleep(ms);
    if (!this.alive) await never();
  }

  /** A place where the process may die or freeze, and where others may overtake it. */
  async step(place: string, longestStallMs = 30_000) {
    const { world, name } = this;
    if (
      this.alive &&
      world.strikes(AFTER_AN_EFFECT.has(place) ? 'crash after an effect' : 'crash', name, place)
    ) {
      world.note('Crashes', place, name);
      this.kill();
    }
    if (!this.alive) await never();
    const stalls = world.strikes('stall', name, place);
    await this.sleep(stalls ? world.random.between(500, longestStallMs) : world.random.between(0, 3));
  }

  /** Returns a function that takes the callback off again. */
  onDeath(mourn: () => void) {
    this.#mourners.add(mourn);
    return () => void this.#mourners.delete(mourn);
  }

  kill() {
    this.alive = false;
    for (const mourn of this.#mourners) mourn();
    this.#mourners.clear();
  }

  /** An invocation as its caller sees it. */
  invoke<Value>(work: () => Promise<Value>) {
    return new Promise<Outcome<Value>>((settle) => {
      const forget = this.onDeath(() => settle({ lost: true }));
      const fail = (error: unknown) => {
        if (!this.alive) return;
        this.world.trace(this.name, `threw ${describeError(error)}`);
        if (error instanceof Refusal) return settle({ refusal: error });
        if (!isInjected(error)) this.world.violate('No surprise', `${this.name}: ${describeError(error)}`);
        settle({ lost: true });
      };
      void work()
        .then((value) => settle({ value }), fail)
        .finally(forget);
    });
  }
}
