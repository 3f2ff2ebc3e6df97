import { createHash } from 'node:crypto';
import { createRandom, type Random } from './random.ts';
import { Scheduler } from './scheduler.ts';

/** The highest chance of each fault, at each place where it can strike. */
const WORST_RATES = {
  crash: 0.02,
  /** Just after an effect that the process has had no time to write down or follow up. */
  'crash after an effect': 0.2,
  stall: 0.02,
  'query fails': 0.04,
  'commit reply lost': 0.3,
  'send fails': 0.25,
  'message lost': 0.25,
  'message repeated': 0.6,
  'message delayed': 0.4,
  'request lost': 0.25,
  'request refused': 0.2,
  'reply lost': 0.25,
  'reply delayed': 0.4,
  'submission arrives late': 0.9,
  'submission reply lost': 0.9,
  'read from a lagging node': 0.9,
};
export type Fault = keyof typeof WORST_RATES;
export const FAULTS = Object.keys(WORST_RATES) as Fault[];

const LARGE_SHARE = 0.004;

/** A small run has a few faults, dense and soon spent. With all at once, little would get far enough to go wrong. */
function dealFaults(random: Random, large: boolean) {
  const faults = large ? FAULTS : Array.from({ length: random.between(1, 4) }, () => random.pick(FAULTS));
  const deal = (fault: Fault) =>
    large
      ? { rate: WORST_RATES[fault] * random.pick([0, 0.1, 0.3]), left: Infinity }
      : { rate: WORST_RATES[fault] * random.pick([0.5, 1]), left: random.pick([1, 2, 3, 8]) };
  return new Map(faults.map((fault) => [fault, deal(fault)]));
}

export class InjectedFault extends Error {
  override readonly name = 'InjectedFault';
}

export interface Violation {
  invariant: string;
  detail: string;
}

/** Counts by group, then by name. */
export type Tally = Record<string, Record<string, number>>;

export function addTo(tally: Tally, group: string, name: string, count = 1) {
  const counts = (tally[group] ??= {});
  counts[name] = (counts[name] ?? 0) + count;
}

/** The ends of a day, of a week and of a month. */
const MIDNIGHTS = [Date.UTC(2030, 0, 16), Date.UTC(2030, 0, 21), Date.UTC(2030, 1, 1)];

/** One run's time, chance and trace. */
export class World {
  readonly seed: number;
  readonly random: Random;
  readonly scheduler: Scheduler;
  readonly tally: Tally = {};
  readonly violations: Violation[] = [];
  /** Faults strike only between these times. */
  stormFrom = 0;
  stormUntil = 0;
  firstFaultAt = Infinity;
  /** Many orders under many faults. */
  readonly large: boolean;
  readonly #faults: ReturnType<typeof dealFaults>;
  #trace = '';
  readonly #print: ((line: string) => void) | undefined;
  #ids: number;
  #strikes = 0;

  constructor(seed: number, print?: (line: string) => void) {
    const random = createRandom(seed);
    this.seed = seed;
    this.random = random;
    this.#print = print;
    // Seed 0 provisions for the others, which must not repeat its ids.
    this.#ids = seed === 0 ? 0 : 1000;
    this.large = random.chance(LARGE_SHARE);
    const secondsToMidnight = random.chance(0.5) ? random.between(2, this.large ? 60 : 15) : 43_200;
    this.scheduler = new Scheduler(random.pick(MIDNIGHTS) - secondsToMidnight * 1000);
    this.#faults = dealFaults(random, this.large);
  }

  trace(who: string, what: string) {
    const { now } = this.scheduler;
    this.#trace += `${now} ${who} ${what}\n`;
    this.#print?.(`${new Date(now).toISOString().slice(11, 23)} ${who.padEnd(12)} ${what}`);
  }

  traceHash() {
    return createHash('sha256').update(this.#trace).digest('hex').slice(0, 16);
  }

  count(group: string, name: string) {
    addTo(this.tally, group, name);
  }

  note(group: string, name: string, who: string, detail = '') {
    this.count(group, name);
    if (group === 'Faults') this.firstFaultAt = Math.min(this.firstFaultAt, this.scheduler.now);
    this.trace(who, `** ${name} ${detail}`);
  }

  strikes(fault: Fault, who: string, where: string) {
    const dealt = this.#faults.get(fault);
    const { now } = this.scheduler;
    if (now < this.stormFrom || now >= this.stormUntil || !dealt?.left || !this.random.chance(dealt.rate))
      return false;
    dealt.left -= 1;
    this.#strikes += 1;
    this.note('Faults', fault, who, `(${where})`);
    return true;
  }

  /** Also says whether the work was done within `ms`, while no fault struck anywhere. */
  async timed<Result>(ms: number, work: () => Promise<Result>) {
    const [strikes, began] = [this.#strikes, this.scheduler.now];
    const result = await work();
    return { result, undisturbed: strikes === this.#strikes && this.scheduler.now < began + ms };
  }

  violate(invariant: string, detail: string) {
    this.violations.push({ invariant, detail });
    this.trace('check', `!! ${invariant}: ${detail}`);
  }

  newId(prefix: string) {
    return `${prefix}_${String(++this.#ids).padStart(4, '0')}`;
  }

  /** Starts a side story. An error in one is the simulation's own, and fails the seed. */
  spawn(story: () => Promise<unknown>) {
    story().catch((error: unknown) => this.violate('No surprise', String((error as Error).stack)));
  }
}
