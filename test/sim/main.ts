import { tmpdir } from 'node:os';
import { Command, InvalidArgumentError, Option } from 'commander';
import { findHost } from '../../lib/sandbox/soroban/host.ts';
import { POSTGRES_BIN, startServer } from '../support/postgres.ts';
import { Progress } from './progress.ts';
import { describeFailure, describeTotals } from './report.ts';
import { bundleWorker, startWorker } from './workers.ts';

const SEEDS_AT_A_TIME = 25;
const PROGRESS_EVERY_MS = 15_000;

/** Nothing here need outlive a crash, and only the simulation may touch a table. */
const SETTINGS = {
  fsync: 'off',
  full_page_writes: 'off',
  wal_level: 'minimal',
  max_wal_senders: 0,
  autovacuum: 'off',
  track_counts: 'off',
  track_activities: 'off',
  update_process_title: 'off',
  unix_socket_directories: tmpdir(),
};

function wholeNumber(text: string) {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError('It must be a whole number from 1 up.');
  return Number(text);
}

const options = new Command('npm run sim --')
  .description('Runs Purser under seeded faults, and checks its guarantees against the ledger.')
  .option('--seeds <count>', 'how many seeds to run', wholeNumber, 1000)
  .option('--from <seed>', 'the first seed', wholeNumber, 1)
  .addOption(
    new Option('--seed <seed>', 'run this seed alone')
      .argParser(wholeNumber)
      .conflicts(['seeds', 'from', 'resume']),
  )
  .option('--jobs <count>', 'how many processes run seeds', wholeNumber, 1)
  .option('--resume <file>', 'keep the progress in this file, and go on from it')
  .option('--bail', 'stop soon after the first failure')
  .option('--pglite', 'use PGlite even where Postgres is installed')
  .addOption(new Option('--trace', 'print every step').conflicts('jobs'))
  .parse()
  .opts<{
    seeds: number;
    from: number;
    seed?: number;
    jobs: number;
    resume?: string;
    bail?: true;
    pglite?: true;
    trace?: true;
  }>();
const [first, count] = options.seed ? [options.seed, 1] : [options.from, options.seeds];

const progress = new Progress(first, options.resume);
const batches = progress.remaining(first + count - 1, SEEDS_AT_A_TIME);
const onServer = POSTGRES_BIN !== undefined && !options.pglite;
if (!onServer) console.log('On PGlite no transactions overlap, and a seed runs otherwise than on Postgres.');
if (!findHost())
  console.log('Without the Soroban host (.ci/contracts build), no seed calls a contract or pays by x402.');
for (const run of progress.summary.failures) console.log(describeFailure(run));

const [bundle, server] = await Promise.all([
  bundleWorker(),
  onServer ? startServer({ settings: { ...SETTINGS, max_connections: 10 * options.jobs + 10 } }) : undefined,
]);

const describeProgress = ({ done, failures, cpuMsEach } = progress.summary) =>
  `${done} of ${count} seeds from ${first} run, ${failures.length} failed. ${cpuMsEach} ms of CPU each.`;

const ending = new AbortController();

async function work() {
  const url = server && `${await server.createDatabase()}?host=${encodeURIComponent(tmpdir())}`;
  const worker = await startWorker(bundle, url, options.trace, ending.signal);
  for (const seeds of batches) {
    const finished = await worker.run(seeds);
    progress.add(seeds, finished);
    for (const run of finished.runs) {
      if (run.violations.length > 0) console.log(describeFailure(run));
      else if (count === 1) console.log(`Seed ${run.seed} passed (trace ${run.traceHash}).`);
    }
    if (options.bail && progress.summary.failures.length > 0) break;
  }
  await worker.stop();
}

async function end(code: number) {
  if (ending.signal.aborted) return;
  ending.abort();
  await server?.stop();
  process.stdout.write('', () => process.exit(code));
}

for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => void end(130));
setInterval(() => console.log(describeProgress()), PROGRESS_EVERY_MS).unref();
try {
  await Promise.all(Array.from({ length: options.jobs }, work));
  console.log(`${describeTotals(progress.summary.totals)}\n${describeProgress()}`);
  await end(progress.summary.failures.length > 0 ? 1 : 0);
} catch (error) {
  if (!ending.signal.aborted) console.error(error);
  await end(2);
}
