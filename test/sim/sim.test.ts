import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Postgres, startPostgres } from './postgres.ts';
import { addRun, describeFailure } from './report.ts';
import { type Run, runSeed } from './run.ts';
import { FAULTS, type Tally } from './world.ts';

const QUICK_SEEDS = 48;

let postgres: Postgres;
const runs: Run[] = [];

beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.close());

// One seed a test, so that no time limit depends on how many there are.
test.each(Array.from({ length: QUICK_SEEDS }, (_, index) => index + 1))(
  'every guarantee holds under seed %i',
  async (seed) => {
    const run = await runSeed(postgres, seed);
    runs.push(run);
    expect(run.violations, describeFailure(run)).toEqual([]);
  },
);

test('those seeds met every fault, on both servers, and still paid', () => {
  const totals: Tally = {};
  for (const run of runs) addRun(totals, run);
  expect(Object.keys(totals.Faults ?? {})).toEqual(expect.arrayContaining([...FAULTS, 'fee surge']));
  expect(Object.keys(totals.Runs ?? {})).toEqual(
    expect.arrayContaining([
      'on Horizon, with channels',
      'on Horizon, without channels',
      'on RPC, with channels',
      'on RPC, without channels',
      'across midnight',
    ]),
  );
  expect(totals.Envelopes?.expired).toBeGreaterThan(0);
  expect(totals.Intents?.confirmed).toBeGreaterThan(QUICK_SEEDS / 2);
  expect(totals.Intents?.['confirmed: approved']).toBeGreaterThan(0);
});

test('a seed replays exactly, whatever ran before it', async () => {
  const first = await runSeed(postgres, 1001);
  const other = await runSeed(postgres, 1002);
  expect(other.traceHash).not.toBe(first.traceHash);
  expect(await runSeed(postgres, 1001)).toEqual(first);
});
