import { execFile } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ROOT } from '../support/built.ts';
import { missingPostgres, startPostgres } from '../support/postgres.ts';
import { sized } from '../support/soak.ts';
import { missingSoroban } from '../support/soroban.ts';
import { addRun, describeFailure } from './report.ts';
import type { Run } from './run.ts';
import { drawScenario, type Scenario } from './scenario.ts';
import { bundleWorker, startWorker, type Worker } from './workers.ts';
import { FAULTS, type Tally, World } from './world.ts';

const seedsUpTo = (last: number) => Array.from({ length: last }, (_, index) => index + 1);
const failuresOf = (runs: Run[]) =>
  runs.filter(({ violations }) => violations.length > 0).map(describeFailure);

const RARE: ((scenario: Scenario) => unknown)[] = [
  ({ kinds }) => kinds.includes('contract call'),
  ({ kinds }) => kinds.includes('x402'),
  ({ kinds }) => kinds.includes('path payment'),
  ({ restores, batch }) => restores && batch,
  ({ lie, batch }) => lie && batch,
];

/** The first few of each sort that a short range may lack. */
function rareSeeds() {
  const drawn = seedsUpTo(3000).map((seed) => ({ seed, scenario: drawScenario(new World(seed), true) }));
  return RARE.flatMap((has) => drawn.filter(({ scenario }) => has(scenario)).slice(0, 5)).map(
    ({ seed }) => seed,
  );
}

function totalsOf(runs: Run[]) {
  const totals: Tally = {};
  for (const run of runs) addRun(totals, run);
  return totals;
}

describe.skipIf(missingPostgres())('on Postgres', () => {
  let server: Awaited<ReturnType<typeof startPostgres>>;
  let worker: Worker;
  let runs: Run[];

  beforeAll(async () => {
    server = await startPostgres();
    worker = await startWorker(await bundleWorker(), server.url);
    ({ runs } = await worker.run([...new Set([...seedsUpTo(sized(150, 3000)), ...rareSeeds()])]));
  }, 600_000);
  afterAll(async () => {
    await worker.stop();
    await server.stop();
  });

  test('every guarantee holds under every seed', () => expect(failuresOf(runs)).toEqual([]));

  test('those seeds met every fault, on both servers, waited for locks, and still paid', () => {
    const { Faults = {}, Runs = {}, Locks, Attempts, Intents, Paid } = totalsOf(runs);
    expect(Object.keys(Faults)).toEqual(expect.arrayContaining([...FAULTS, 'fee surge']));
    expect(Object.keys(Runs)).toEqual(
      expect.arrayContaining([
        'on Horizon, with channels',
        'on Horizon, without channels',
        'on RPC, with channels',
        'on RPC, without channels',
        'with signed approvals',
        'with a batch',
        'paying on both days',
      ]),
    );
    expect(Locks?.['waits in Postgres']).toBeGreaterThan(0);
    expect(Attempts?.['envelope expired']).toBeGreaterThan(0);
    expect(Intents?.confirmed).toBeGreaterThan(runs.length / 2);
    expect(Intents?.['confirmed: approved']).toBeGreaterThan(0);
    expect(Object.keys(Paid ?? {})).toEqual(
      expect.arrayContaining(['issued asset', 'path payment', 'XLM payment, in a pack']),
    );
  });

  test.skipIf(missingSoroban())('some of them called a contract, and paid by x402', () => {
    expect(Object.keys(totalsOf(runs).Paid ?? {})).toEqual(expect.arrayContaining(['contract call', 'x402']));
  });

  test('a seed replays exactly, whatever ran before it', async () => {
    const contended = runs.filter(({ tally }) => tally.Locks).slice(0, 12);
    const again = await worker.run(contended.map(({ seed }) => seed).toReversed());
    expect(again.runs.toReversed()).toEqual(contended);
    expect(new Set(contended.map(({ traceHash }) => traceHash)).size).toBe(12);
  });

  test('the command shares a range among processes, and goes on where it stopped', async () => {
    const folder = await mkdtemp(join(tmpdir(), 'purser-sim-'));
    const sim = async (...flags: string[]) => {
      const command = [
        '--import',
        'tsx',
        'test/sim/main.ts',
        '--resume',
        join(folder, 'progress.json'),
        ...flags,
      ];
      return (await promisify(execFile)(process.execPath, command, { cwd: ROOT })).stdout;
    };
    try {
      await sim('--seeds', '3');
      const said = await sim('--seeds', '30', '--jobs', '2');
      expect(said).toContain('30 of 30 seeds from 1 run, 0 failed.');
      expect(said).toContain(` ${totalsOf(runs.slice(0, 30)).Work?.statements}  statements`);
    } finally {
      await rm(folder, { recursive: true });
    }
  });
});

test('every guarantee holds on PGlite, which needs only Node', async () => {
  const worker = await startWorker(await bundleWorker());
  const { runs } = await worker.run(seedsUpTo(sized(20, 300))).finally(() => worker.stop());
  expect(failuresOf(runs)).toEqual([]);
  expect(totalsOf(runs).Intents?.confirmed).toBeGreaterThan(runs.length / 2);
});
