import { spawn } from 'node:child_process';
import { rm } from 'node:fs/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { caller, eventually } from '../support/http.ts';
import { spawnPurser } from '../support/process.ts';
import { newDataDir } from '../support/purser.ts';
import { missingSoroban } from '../support/soroban.ts';
import { findHost } from '../../lib/sandbox/index.ts';

/** Loaded first: a connection to any other machine ends the process before it is made. */
const LOOPBACK_ONLY = `data:text/javascript,${encodeURIComponent(`
  import { Socket } from 'node:net';
  const { connect } = Socket.prototype;
  Socket.prototype.connect = function (...args) {
    const { host, path } = args.flat()[0];
    if (!path && host && host !== '127.0.0.1') (console.error('It reached for ' + host), process.exit(9));
    return connect.apply(this, args);
  };`)}`;

describe.skipIf(missingSoroban())('npm run seller, beside npm start', () => {
  test('has an agent buy in practice USDC by both protocols, and the practice market is open', async () => {
    const dataDir = await newDataDir();
    const dev = spawnPurser(['dev'], {
      PORT: '0',
      PURSER_DATA_DIR: dataDir,
      SANDBOX_CLOSE_MS: '150',
      PURSER_HOST_BINARY: findHost(),
    });
    onTestFinished(() => dev.kill().then(() => rm(dataDir, { recursive: true })));
    const [, url] = await dev.prints(/Purser is at (http:[^\s,]+\d)/);

    const env = { PATH: process.env.PATH, HOME: dataDir, PURSER_DATA_DIR: dataDir, PURSER_URL: url };
    const seller = spawn(
      process.execPath,
      ['--import', LOOPBACK_ONLY, '--import', 'tsx', 'examples/seller/main.ts'],
      { env },
    );
    onTestFinished(() => void seller.kill());
    let output = '';
    for (const stream of [seller.stdout, seller.stderr]) stream.on('data', (text) => (output += text));
    await eventually(() => output.includes('Ctrl-C') || seller.exitCode !== null, 'the purchases', 60_000);
    expect(output).toMatch(/bought "the report" by x402.*\n.*bought "the report" by mpp/);

    const api = caller(url);
    const { agentId } = (await api.get(`/v1/intents/${/int_\w+/.exec(output)[0]}`)).body;
    const balances = (await api.get(`/v1/agents/${agentId}/balances`)).body.data;
    expect(balances.find(({ asset }) => asset.startsWith('USDC')).balance).toBe('4.5000000');
    const payment = {
      type: 'payment',
      destination: 'coffee-shop',
      asset: 'USDC',
      amount: '1',
      payWith: { asset: 'XLM', max: '5' },
    };
    expect((await api.post('/v1/agents/starter/intents', payment, { prefer: 'wait=20' })).body.cost).toBe(
      '4.0000000',
    );
  }, 120_000);
});
