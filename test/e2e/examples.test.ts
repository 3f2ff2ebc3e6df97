import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { practiceKey } from '../../lib/hosts/dev/practice.ts';
import { findHost } from '../../lib/sandbox/index.ts';
import { caller, eventually } from '../support/http.ts';
import { blocksOf, read, ROOT } from '../support/manual.ts';
import { spawnServer } from '../support/process.ts';
import { newDataDir } from '../support/purser.ts';
import { missingSoroban } from '../support/soroban.ts';

/** Loaded first: a connection to any other machine ends the process before it is made. */
const LOOPBACK_ONLY = `data:text/javascript,${encodeURIComponent(`
  import { Socket } from 'node:net';
  const { connect } = Socket.prototype;
  Socket.prototype.connect = function (...args) {
    const { host, path } = args.flat()[0];
    if (!path && host && host !== '127.0.0.1') (console.error('It reached for ' + host), process.exit(9));
    return connect.apply(this, args);
  };`)}`;

const SHOWN = blocksOf('examples/README.md').map(({ text }) => text);
const groups = [];
let dataDir, server, sandbox;

beforeAll(async () => {
  dataDir = await newDataDir();
  server = await spawnServer({
    PURSER_DATA_DIR: dataDir,
    SANDBOX_CLOSE_MS: '150',
    PURSER_HOST_BINARY: findHost(),
  });
  sandbox = caller((await server.prints(/the sandbox at (http:[^\s,]+)/))[1]);
});

afterAll(async () => {
  for (const child of groups.filter(({ exitCode }) => exitCode === null)) process.kill(-child.pid);
  await server?.kill();
  await rm(dataDir, { recursive: true });
});

/** Starts a command of the examples' page, in a process group, since npm passes no signal on. */
function start(command, ...args) {
  expect(SHOWN).toContain(command);
  const env = {
    PATH: process.env.PATH,
    HOME: dataDir,
    PURSER_DATA_DIR: dataDir,
    PURSER_URL: server.url,
    NODE_OPTIONS: `--import=${LOOPBACK_ONLY}`,
    npm_config_update_notifier: 'false',
  };
  const [program, ...words] = command.split(' ');
  const child = spawn(program, [...words, '--', ...args], { cwd: ROOT, env, detached: true });
  groups.push(child);
  const run = { output: '', ended: false };
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (run.output += text));
  const exited = once(child, 'close').finally(() => (run.ended = true));
  return Object.assign(run, { exited });
}

async function succeeds(...command) {
  const run = start(...command);
  expect((await run.exited)[0], run.output).toBe(0);
  return run.output;
}

async function usdcOf(payee) {
  const { balances } = (await sandbox.get(`/accounts/${practiceKey(payee).publicKey()}`)).body;
  return Number(balances.find(({ asset_code: code }) => code === 'USDC').balance);
}

test('the agent’s loop pays one invoice, and neither its repeat nor the one over the limit', async () => {
  const output = await succeeds('npm run example:agent');
  expect(output).toMatch(/Paid\. [^]*paid NOTHING[^]*Denied\. [^]*both invoices/);
  expect(await usdcOf('hosting')).toBe(12.5);
}, 120_000);

test('the payout pays each row once, though it is run twice', async () => {
  const results = join(dataDir, 'results.csv');
  for (let run = 0; run < 2; run++) {
    await succeeds('npm run example:payout', '--yes', '--results', results);
    expect(await Promise.all(['designer', 'translator', 'reviewer'].map(usdcOf))).toEqual([120.5, 80, 45.25]);
  }
  expect((await readFile(results, 'utf8')).match(/confirmed/g)).toHaveLength(3);
  const script = JSON.parse(read('package.json')).scripts['example:payout'];
  expect(SHOWN).toContain(script.replace(/.*main\.ts/, 'purser'));
}, 120_000);

test.skipIf(missingSoroban())(
  'the buyer pays the shop by both protocols',
  async () => {
    const run = start('npm run example:seller');
    await eventually(() => run.output.includes('Ctrl-C') || run.ended, 'the purchases', 100_000);
    expect(run.output).toMatch(/Bought "the report" at \S+x402.*\nBought "the report" at \S+mpp/);
    expect(await usdcOf('report-shop')).toBe(0.5);
  },
  120_000,
);

test('the practice market sells USDC for XLM', async () => {
  const payWith = { asset: 'XLM', max: '5' };
  const payment = { type: 'payment', destination: 'coffee-shop', asset: 'USDC', amount: '1', payWith };
  const { body } = await caller(server.url).post('/v1/agents/starter/intents', payment, {
    prefer: 'wait=20',
  });
  expect(body.cost).toBe('4.0000000');
});
