import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { addRun } from './report.ts';
import type { Run } from './run.ts';
import type { Finished } from './worker.ts';
import type { Tally } from './world.ts';

/** How far a range of seeds has come. It is kept in `file`, if there is one, so that a later run can go on. */
export class Progress {
  readonly #file: string | undefined;
  readonly #state;

  constructor(first: number, file: string | undefined) {
    this.#file = file;
    const fresh = {
      first,
      batches: [] as [number, number][],
      cpuMs: 0,
      failures: [] as Run[],
      totals: {} as Tally,
    };
    this.#state = file && existsSync(file) ? (JSON.parse(readFileSync(file, 'utf8')) as typeof fresh) : fresh;
    if (this.#state.first !== first) throw new Error(`${file} is of a range from seed ${this.#state.first}.`);
  }

  get summary() {
    const { batches, cpuMs, failures, totals } = this.#state;
    const done = batches.reduce((count, [from, to]) => count + to - from + 1, 0);
    return { done, cpuMsEach: Math.round(cpuMs / Math.max(done, 1)), failures, totals };
  }

  /** The seeds up to `last` that have not run, at most `size` in a row at a time. */
  *remaining(last: number, size: number) {
    const done = this.#state.batches.toSorted(([a], [b]) => a - b);
    let next = this.#state.first;
    for (const [from, to] of [...done, [last + 1, last] as const]) {
      const end = Math.min(from, last + 1);
      for (; next < end; next += size)
        yield Array.from({ length: Math.min(size, end - next) }, (_, index) => next + index);
      next = to + 1;
    }
  }

  add(seeds: number[], { runs, cpuMs }: Finished) {
    const state = this.#state;
    state.batches.push([Math.min(...seeds), Math.max(...seeds)]);
    state.cpuMs += cpuMs;
    for (const run of runs) addRun(state.totals, run);
    state.failures.push(...runs.filter(({ violations }) => violations.length > 0));
    if (!this.#file) return;
    writeFileSync(`${this.#file}.new`, JSON.stringify(state));
    renameSync(`${this.#file}.new`, this.#file);
  }
}
