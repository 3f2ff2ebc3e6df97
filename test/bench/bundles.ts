import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { buildSync } from 'esbuild';
import { BUILD_OPTIONS, bundle } from '../../infra/bundle.ts';

const RUNS = 15;

const BARE = `
import { Hono } from 'hono';
import * as z from 'zod';
import { drizzle } from 'drizzle-orm/node-postgres';
import { pgTable, text } from 'drizzle-orm/pg-core';
import { Pool } from 'pg';
const rows = pgTable('rows', { id: text() });
const db = drizzle(new Pool());
const body = z.object({ id: z.string() });
export const app = new Hono().post('/', async (c) => c.json(await db.insert(rows).values(body.parse(await c.req.json()))));
`;

const TIMER = `
const started = performance.now();
for (const file of process.argv.slice(2)) await import(file);
console.log(performance.now() - started);
`;

/** Enough for a function to load. None of them connects to anything before its first event. */
const ENVIRONMENT = {
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_REGION: 'us-east-1',
  AWS_ACCESS_KEY_ID: 'unused',
  AWS_SECRET_ACCESS_KEY: 'unused',
  PURSER_DEPLOYMENT: 'bench',
  STELLAR_NETWORK: 'sandbox',
  PLANNED_QUEUE_URL: 'unused',
  NOTIFIED_QUEUE_URL: 'unused',
  SIGNED_QUEUE_URL: 'unused',
  SIGNER_MEMORY_TABLE: 'unused',
  SIGNER_ROLE_ARN: 'unused',
  SIGNER_MAX_AMOUNTS: 'XLM=1',
  SIGNER_DAILY_AMOUNTS: 'XLM=1',
  SIGNER_DAILY_FEES: '1',
  SIGNER_MAX_FEE: '1',
  SIGNER_MAX_TIMEOUT_SECONDS: '60',
};

const filesOf = (folder: string) => readdirSync(folder).map((file) => join(folder, file));
const kilobytes = (folder: string) =>
  Math.round(filesOf(folder).reduce((sum, file) => sum + statSync(file).size, 0) / 1000);
const median = (times: number[]) => times.toSorted((a, b) => a - b)[times.length >> 1];

/** The chunks that Purser's own code imports lazily. The AWS SDK's other credential sources never load on Lambda. */
const deferredChunks = (folder: string) =>
  filesOf(folder).filter((file) => /^(sqs|connect|continue|rest)-/.test(basename(file)));

/** Size and import time of each function's bundle: the median of fresh processes, taken in turns. */
export async function benchBundles({ tiny }) {
  const scratch = mkdtempSync(join(tmpdir(), 'purser-bundles-'));
  try {
    const names = readdirSync(fileURLToPath(new URL('../../functions', import.meta.url))).map((file) =>
      basename(file, '.ts'),
    );
    const folder = (name: string) => join(scratch, name);
    for (const name of names) bundle(name, folder(name));
    const stdin = { contents: BARE, resolveDir: BUILD_OPTIONS.absWorkingDir };
    buildSync({ ...BUILD_OPTIONS, splitting: false, stdin, outfile: join(folder('bare'), 'index.mjs') });
    writeFileSync(join(scratch, 'timer.mjs'), TIMER);

    const imports = new Map([...names, 'bare'].map((name) => [name, [join(folder(name), 'index.mjs')]]));
    imports.set('whole api', [...imports.get('api'), ...deferredChunks(folder('api'))]);
    const times = new Map([...imports.keys()].map((name) => [name, []]));
    for (let run = 0; run < (tiny ? 1 : RUNS); run++) {
      for (const [name, files] of imports) {
        const args = [
          '--no-warnings',
          join(scratch, 'timer.mjs'),
          ...files.map((file) => pathToFileURL(file).href),
        ];
        times
          .get(name)
          .push(Number(execFileSync(process.execPath, args, { env: ENVIRONMENT, encoding: 'utf8' })));
      }
    }
    const ms = (name: string) => median(times.get(name));
    const summary = (name: string) => `${kilobytes(folder(name))} kB, ${ms(name).toFixed(0)} ms`;
    const ratio = (name: string) => `${(ms(name) / ms('bare')).toFixed(2)}×`;
    const baseline = `bare: ${ms('bare').toFixed(0)} ms`;
    return [
      {
        measure: 'Import of the api bundle',
        result: `${ms('api').toFixed(0)} ms (${ratio('api')})`,
        baseline,
        target: '≤ 2×',
        met: ms('api') <= 2 * ms('bare'),
      },
      {
        measure: 'The same, with all that it defers',
        result: `${ms('whole api').toFixed(0)} ms (${ratio('whole api')})`,
        baseline,
      },
      ...names
        .filter((name) => name !== 'api')
        .map((name) => ({
          measure: `Import of the ${name} bundle`,
          result: summary(name),
        })),
    ];
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
