import { fork } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Keypair } from '@stellar/stellar-sdk/base';
import { buildSync } from 'esbuild';
import { Client } from 'pg';
import { BUILD_OPTIONS } from '../../infra/bundle.ts';
import { toStroops } from '../../lib/core/amount.ts';
import { unpackOldRelease } from '../releases/source.ts';
import { caller, newKey } from '../support/http.ts';
import { query, startServer } from '../support/postgres.ts';

const LIMITS = { XLM: { maxTxAmount: '1', dailySpendingLimit: '1000', approvalThreshold: '1' } };
const STALL_SECONDS = 90;

/** How `purser dev` is run, and how a function is deployed: from source, and as a bundle. */
function program(name, folder) {
  const source = fileURLToPath(new URL(`servers/${name}.ts`, import.meta.url));
  if (name === 'dev' || name === 'ledger') return { file: source, flags: ['--import', 'tsx', '--expose-gc'] };
  const outdir = join(folder, randomBytes(4).toString('hex'));
  // Not minified, so that a profile has names.
  buildSync({ ...BUILD_OPTIONS, minify: false, entryPoints: { index: source }, outdir });
  return { file: join(outdir, 'index.mjs'), flags: [] };
}

async function forkServer(name, { env = {}, args = [], folder, profile }) {
  const { file, flags } = program(name, folder);
  const profiling = profile ? ['--cpu-prof', `--cpu-prof-dir=${join(profile, name)}`] : [];
  const child = fork(file, args, {
    env: { PATH: process.env.PATH, ...env },
    execArgv: ['--no-warnings', ...flags, ...profiling],
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    serialization: 'advanced',
  });
  const exited = once(child, 'exit');
  async function answer() {
    const message = await Promise.race([once(child, 'message'), exited.then(() => null)]);
    if (!message) throw new Error(`The ${name} server has stopped.`);
    return message[0].answer;
  }
  return {
    url: await answer(),
    ask(question) {
      child.send(question);
      return answer();
    },
    async stop() {
      if (child.connected) child.disconnect();
      await exited;
    },
  };
}

/** Waits until the first row's `count` reaches `target`, for as long as it keeps growing. */
export async function untilCount(databaseUrl, text, target) {
  const client = new Client(databaseUrl);
  await client.connect();
  try {
    // The pause grows with the table, so that counting takes little from what is measured.
    for (let last = -1, stalledSince; ; await sleep(50 + target / 100)) {
      const count = Number((await client.query(text)).rows[0].count);
      if (count >= target) return;
      if (count > last) [last, stalledSince] = [count, Date.now()];
      if (Date.now() - stalledSince > STALL_SECONDS * 1000)
        throw new Error(`Stuck at ${count} of ${target}: ${text}`);
    }
  } finally {
    await client.end();
  }
}

/** Gives `use` the `release` that makes a rig run 0.1.0. */
export async function withOldRelease(use) {
  const release = await unpackOldRelease();
  return use(release).finally(release.remove);
}

const cleanUps = new Set();
// Postgres detaches itself, so Ctrl-C would not reach it.
const interrupted = () =>
  void Promise.allSettled([...cleanUps].map((run) => run())).then(() => process.exit(130));

/**
 * Runs `measure` with a real Postgres, a sandbox in its own process, and `purser dev` with its agents and
 * channels ready. Each agent may pay "alice". Whatever was started is stopped afterwards.
 */
export async function withRig(
  {
    closeMs,
    agents: agentCount = 1,
    channels = 0,
    ledger = 'horizon',
    pollMs = 1000,
    protocolVersion,
    payees,
    witness,
    settings,
    release,
    profile,
  },
  measure,
) {
  const cleanups = [];
  async function cleanUp() {
    for (const cleanup of cleanups.splice(0).toReversed()) await cleanup();
  }
  if (cleanUps.add(cleanUp).size === 1) process.once('SIGINT', interrupted);
  const kept = (thing) => (cleanups.push(() => thing.stop()), thing);
  try {
    const folder = await mkdtemp(join(tmpdir(), 'purser-bench-'));
    cleanups.push(() => rm(folder, { recursive: true }));
    const postgres = kept(await startServer({ settings: { fsync: 'on' } }));
    const { url: ledgerUrl } = kept(
      await forkServer('ledger', { args: [JSON.stringify({ closeMs, protocolVersion, payees })] }),
    );

    const ownerKey = newKey();
    const databaseUrl = await postgres.createDatabase();
    const env = {
      PORT: '0',
      DATABASE_URL: databaseUrl,
      PURSER_DATA_DIR: join(folder, 'data'),
      API_KEYS: `${ownerKey}:bench`,
      ...(ledger === 'rpc' ? { STELLAR_RPC_URL: `${ledgerUrl}/rpc` } : { HORIZON_URL: ledgerUrl }),
      ...(witness && { WITNESS_HORIZON_URL: ledgerUrl }),
      CHANNEL_ACCOUNTS: String(channels),
      LEDGER_POLL_MS: String(pollMs),
      RATE_LIMIT_PER_MINUTE: '0',
      ...settings,
    };
    const args = release ? [release.folder] : [];
    const start = async (
      name,
      url = databaseUrl,
      profiles = release && profile ? join(profile, '0.1.0') : profile,
    ) =>
      kept(await forkServer(name, { env: { ...env, DATABASE_URL: url }, args, folder, profile: profiles }));
    const payee = Keypair.random().publicKey();
    const [dev] = await Promise.all([start('dev'), fetch(`${ledgerUrl}/friendbot?addr=${payee}`)]);

    const policy = { allowedDestinations: [{ address: payee, name: 'alice' }], limits: LIMITS };
    const createAgent = async () => {
      const reply = await caller(dev.url, ownerKey).post('/v1/agents', { name: 'bench', policy });
      if (reply.status !== 201) throw new Error(reply.text);
      return reply.body;
    };
    // A thousand at once would outwait the server's connection pool on a busy machine.
    const agents = [];
    for (let left = agentCount; left > 0; left -= 100)
      agents.push(...(await Promise.all(Array.from({ length: Math.min(left, 100) }, createAgent))));
    await untilCount(databaseUrl, 'select count(*) from agents where funded', agentCount);
    await untilCount(databaseUrl, 'select count(*) from lanes where agent_id is null', channels);

    const balance = async () =>
      toStroops((await caller(ledgerUrl).get(`/accounts/${payee}`)).body.balances[0].balance);
    const opening = await balance();
    return await measure({
      dev,
      agents,
      ownerKey,
      databaseUrl,
      ledgerUrl,
      start,
      /** Needs every server on the database to have stopped. */
      async copyDatabase() {
        const copy = new URL(`copy_${randomBytes(4).toString('hex')}`, databaseUrl);
        await query(
          postgres.url,
          `create database ${copy.pathname.slice(1)} template ${new URL(databaseUrl).pathname.slice(1)}`,
        );
        // A copy is a new incarnation, and an api function that runs alone has no signer to confirm it.
        await query(
          copy.href,
          `update deployment set beat = beat || jsonb_build_object('confirmedIn', database_incarnation())`,
        );
        return copy.href;
      },
      /** Waits until `count` payments, of a stroop each, are confirmed, and checks that the ledger agrees. */
      async paid(count) {
        await untilCount(databaseUrl, "select count(*) from intents where status = 'confirmed'", count);
        const received = (await balance()) - opening;
        if (received !== BigInt(count))
          throw new Error(`The ledger shows ${received} payments, not ${count}.`);
      },
    });
  } finally {
    await cleanUp();
    cleanUps.delete(cleanUp);
    if (cleanUps.size === 0) process.off('SIGINT', interrupted);
  }
}
