/** Node runs a tick that a microtask has asked for only once no microtask is left. */
const drainMicrotasks = () => new Promise((drained) => process.nextTick(drained));

interface Event {
  at: number;
  run: () => unknown;
}

/** Virtual time. One event runs at a time, and all that it wakes runs on until it waits for another. */
export class Scheduler {
  /** The true time in milliseconds, which only the ledger knows. */
  now: number;
  readonly #timed: Event[] = [];
  readonly #urgent: Event[] = [];

  constructor(start: number) {
    this.now = start;
  }

  after(ms: number, run: () => unknown) {
    const at = this.now + Math.max(0, Math.ceil(ms));
    this.#timed.splice(this.#timed.findLastIndex((event) => event.at <= at) + 1, 0, { at, run });
  }

  sleep(ms: number) {
    return new Promise<void>((wake) => this.after(ms, wake));
  }

  /** For work that is really asynchronous. It takes no virtual time, and nothing else runs meanwhile. */
  perform<Result>(work: () => Promise<Result>) {
    return new Promise<Result>((resolve, reject) => {
      this.#urgent.push({ at: this.now, run: () => work().then(resolve, reject) });
    });
  }

  /** Runs events until `story` ends. The ledger's timer sees to it that there is always one more. */
  async run(story: () => Promise<void>) {
    const state = { ended: false };
    const told = story().finally(() => (state.ended = true));
    told.catch(() => {});
    for (await drainMicrotasks(); !state.ended; await drainMicrotasks()) {
      const event = this.#urgent.shift() ?? this.#timed.shift();
      if (!event) throw new Error('The simulation waits for something that nothing will do.');
      this.now = event.at;
      await event.run();
    }
    await told;
  }
}
