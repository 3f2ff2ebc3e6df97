import { execFile } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { onTestFinished } from 'vitest';
import { createLogger } from '../../lib/core/log.ts';
import { startLocalPurser } from '../../lib/hosts/dev/server.ts';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { serveSandbox } from '../../lib/sandbox/index.ts';
import { commandsFor } from '../cli/terminal.ts';
import { startFaultProxy } from './fault-proxy.ts';
import { caller, eventually, newKey } from './http.ts';
import { POSTGRES_BIN, query } from './postgres.ts';
import { createTestAgent, WAIT } from './purser.ts';
import { outsiders } from './stellar.ts';

const tool = (name, ...args) => promisify(execFile)(join(POSTGRES_BIN, name), args);

/** One ledger, one set of keys and one signer's memory, which outlive each database and server. */
export async function restorable(postgres, { ledger = 'horizon', sandbox = {}, env: shared = {} } = {}) {
  const served = await serveSandbox({ port: 0, closeMs: 100, ...sandbox });
  const dataDir = await mkdtemp(join(tmpdir(), 'purser-test-'));
  const keys = { owner: newKey(), operator: newKey() };
  const stops = [];
  onTestFinished(async () => {
    for (const stop of stops) await stop();
    await served.stop();
    await rm(dataDir, { recursive: true });
  });

  async function start(database, env = {}, intercept = null) {
    const proxy = await startFaultProxy(ledger === 'rpc' ? `${served.url}/rpc` : served.url);
    proxy.intercept(intercept);
    const settings = readLocalSettings({
      PORT: '0',
      PURSER_DATA_DIR: dataDir,
      DATABASE_URL: database,
      API_KEYS: `${keys.owner}:acme`,
      OPERATOR_KEY: keys.operator,
      [ledger === 'rpc' ? 'STELLAR_RPC_URL' : 'HORIZON_URL']: proxy.url,
      FRIENDBOT_URL: `${served.url}/friendbot`,
      LEDGER_POLL_MS: '50',
      SWEEP_SECONDS: '0.5',
      TX_TIMEOUT_SECONDS: '2',
      RATE_LIMIT_PER_MINUTE: '0',
      ...shared,
      ...env,
    });
    const local = await startLocalPurser(
      settings,
      createLogger(() => {}),
    );
    const [url, stop] = [local.url, () => local.stop()];
    stops.push(stop, proxy.stop);
    const [owner, operator] = [caller(url, keys.owner), caller(url, keys.operator)];
    const read = async (id) => (await owner.get(`/v1/intents/${id}`)).body;
    const purser = {
      url,
      owner,
      operator,
      proxy,
      database,
      services: local.services,
      stop,
      ledgerUrl: served.url,
      sandbox: served.sandbox,
      others: outsiders(served),
      agent: (policy, fields) => createTestAgent(purser, policy, fields),
      hold: (engaged) => operator.put('/v1/hold', { engaged }),
      command: commandsFor(url)(operator),
      health: async () => (await operator.get('/health')).body,
      read,
      reaches: (id, status) =>
        eventually(async () => {
          const intent = await read(id);
          return intent.status === status && intent;
        }, status),
      pay: async ({ path }, amount, extra, headers) => {
        const body = { type: 'payment', destination: 'alice', asset: 'XLM', amount, ...extra };
        return (await owner.post(`${path}/intents`, body, { ...WAIT, ...headers })).body;
      },
      budget: async ({ path }) => (await owner.get(`${path}/budget`)).body,
      /** Copies the database as it is now into a new one, and gives that one's URL. */
      async backUp() {
        const [file, restored] = [join(dataDir, 'backup'), await postgres.createDatabase()];
        await tool('pg_dump', '--format=custom', `--file=${file}`, database);
        await tool('pg_restore', '--exit-on-error', `--dbname=${restored}`, file);
        return restored;
      },
      /** Overwrites this server's database with that one. */
      async putBack(backup) {
        const file = join(dataDir, 'backup');
        await tool('pg_dump', '--format=custom', `--file=${file}`, backup);
        await tool('pg_restore', '--clean', '--single-transaction', `--dbname=${database}`, file);
      },
    };
    return purser;
  }
  return {
    start,
    first: await start(await postgres.createDatabase()),
    loseMemory: () => rm(join(dataDir, 'signer-memory.jsonl')),
  };
}

export const noticed = (purser) =>
  eventually(async () => (await purser.health()).status === 'held', 'the hold');

/** So that the backup has its intents queued, and no hold of its own. */
export async function backUpUnheld(purser) {
  const restored = await purser.backUp();
  await query(restored, 'update deployment set held_since = null');
  return restored;
}
