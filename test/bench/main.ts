import { execFileSync } from 'node:child_process';
import { cpus, loadavg, totalmem, type } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { POSTGRES_BIN } from '../support/postgres.ts';
import { benchAdmission } from './admission.ts';
import { benchBatchAdmission } from './batch-admission.ts';
import { benchBudgets } from './budgets.ts';
import { benchBundles } from './bundles.ts';
import { benchFirstSend } from './first-send.ts';
import { benchHistory } from './history.ts';
import { benchLedgerTraffic } from './ledger-traffic.ts';
import { benchMemory } from './memory.ts';
import { benchPacks } from './packs.ts';
import { benchPayments } from './payments.ts';
import { benchPolicy } from './policy.ts';
import { benchDashboard } from './dashboard.ts';
import { benchReports } from './reports.ts';
import { benchStatements } from './statements.ts';
import { benchStrip } from './strip.ts';
import { HEADING, isMissed, rowText } from './table.ts';
import { benchThroughput } from './throughput.ts';
import { benchWaiting } from './waiting.ts';

/** What `--quick` runs, at sizes that still measure. */
const CORE = {
  admission: benchAdmission,
  budgets: benchBudgets,
  statements: benchStatements,
  payments: benchPayments,
  'ledger-traffic': benchLedgerTraffic,
  waiting: benchWaiting,
};

const PARTS = {
  ...CORE,
  'batch-admission': benchBatchAdmission,
  throughput: benchThroughput,
  packs: benchPacks,
  'first-send': benchFirstSend,
  history: benchHistory,
  reports: benchReports,
  dashboard: benchDashboard,
  memory: benchMemory,
  policy: benchPolicy,
  strip: benchStrip,
  bundles: benchBundles,
};

const USAGE = `Usage: npm run bench -- [--quick | --tiny] [--profile FOLDER] [PART]…
  PART       ${Object.keys(PARTS).join(', ')}
  --quick    under five minutes: ${Object.keys(CORE).join(', ')}. Any other part is then tiny
  --tiny     shows that each part works, and measures nothing
  --profile  writes each server's .cpuprofile under FOLDER/PART, where thread 0 is the server`;

function stop(problem) {
  console.error(`${problem}\n${USAGE}`);
  process.exit(2);
}

function readArguments() {
  try {
    return parseArgs({
      allowPositionals: true,
      options: { quick: { type: 'boolean' }, tiny: { type: 'boolean' }, profile: { type: 'string' } },
    });
  } catch (error) {
    return stop(error.message);
  }
}

const { values: options, positionals } = readArguments();
const names = positionals.length > 0 ? positionals : Object.keys(options.quick ? CORE : PARTS);
for (const name of names) if (!Object.hasOwn(PARTS, name)) stop(`There is no part named "${name}".`);
if (!POSTGRES_BIN) stop('The benchmark needs a Postgres server to be installed.');

const postgres = execFileSync(join(POSTGRES_BIN, 'postgres'), ['--version'], { encoding: 'utf8' }).match(
  /[\d.]+/,
)[0];
console.log(`${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${type()}.
Node ${process.versions.node}, Postgres ${postgres} with fsync on. Load average at the start: ${loadavg()[0].toFixed(1)}.

${HEADING}`);

const seconds = [];
for (const name of names) {
  const started = performance.now();
  const tiny = options.tiny || (options.quick && !(name in CORE));
  const profile = options.profile && resolve(options.profile, name);
  try {
    for await (const row of await PARTS[name]({ tiny, quick: options.quick || tiny, profile })) {
      console.log(rowText(tiny ? { ...row, target: '' } : row));
      if (isMissed(row) && !tiny) process.exitCode = 1;
    }
  } catch (error) {
    console.error(`${name} failed:`, error);
    process.exitCode = 1;
  }
  seconds.push(`${name} ${Math.round((performance.now() - started) / 1000)}${tiny ? ' (tiny)' : ''}`);
}
console.log(`\nSeconds taken: ${seconds.join(', ')}.`);
