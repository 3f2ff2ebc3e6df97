import { cp, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startLocalPurser } from '../../lib/hosts/dev/server.ts';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { sweep } from '../../lib/hosts/sweeper.ts';
import { createLogger, describeError } from '../../lib/core/log.ts';
import { openPglite } from '../../lib/db/pglite.ts';
import { serveSandbox } from '../../lib/sandbox/index.ts';
import { builtOnce } from './built.ts';
import { followClock } from './clock.ts';
import { startFaultProxy } from './fault-proxy.ts';
import { caller, eventually, newKey, whileWaiting } from './http.ts';
import { MIGRATED, startPostgres } from './postgres.ts';
import { outsiders } from './stellar.ts';

/** A data folder whose PGlite is migrated and empty. Copying one is several times quicker than making one. */
export async function newDataDir() {
  const template = await builtOnce('pglite', { sources: ['lib/db/migrations'] }, async (folder) => {
    const { PGlite } = await import('@electric-sql/pglite');
    await (await openPglite(await PGlite.create(folder))).close();
  });
  const dataDir = await mkdtemp(join(tmpdir(), 'purser-test-'));
  await cp(template, join(dataDir, 'database'), { recursive: true });
  return dataDir;
}

export const WAIT = { prefer: 'wait=25' };

/** Makes an agent that may pay one funded payee, "alice". `policy` adds to, or replaces, that policy's fields. */
export async function createTestAgent({ url, owner, sandbox, others }, policy = {}, fields = {}) {
  const alice = others.account();
  const payee = alice.publicKey();
  const opening = sandbox.balance(payee);
  const whole = { allowedDestinations: [{ address: payee, name: 'alice' }], ...policy };
  const made = await owner.post('/v1/agents', { name: 'test', policy: whole, ...fields });
  if (made.status !== 201) throw new Error(made.text);
  const path = `/v1/agents/${made.body.id}`;
  const { stellarAddress } = await eventually(async () => {
    const { body } = await owner.get(path);
    return body.status === 'active' && body;
  }, 'the agent to be active');
  const api = caller(url, made.body.apiKey);
  const submit = (amount, extra = {}, headers = {}) =>
    api.post(
      `${path}/intents`,
      { type: 'payment', destination: 'alice', asset: 'XLM', amount, ...extra },
      headers,
    );
  const read = async (id) => (await owner.get(`/v1/intents/${id}`)).body;

  return {
    id: made.body.id,
    path,
    address: stellarAddress,
    api,
    alice,
    payee,
    policy: whole,
    submit,
    /** Submits, and waits until the intent is final or waits for a person. */
    pay: (amount, extra, headers) => submit(amount, extra, { ...WAIT, ...headers }),
    read,
    reaches: (id, ...statuses) =>
      eventually(
        async () => {
          const intent = await read(id);
          return statuses.includes(intent.status) && intent;
        },
        `the intent to be ${statuses.join(' or ')}`,
      ),
    /** Stroops of XLM that alice has gained, by the ledger. */
    received: () => sandbox.balance(payee) - opening,
    budget: async () => (await api.get(`${path}/budget`)).body,
    setPolicy: (changes) => owner.put(`${path}/policy`, { ...whole, ...changes }),
    async approver(subject = 'carol') {
      const { body } = await owner.post('/v1/keys', { role: 'approver', subject, agentIds: [made.body.id] });
      return { ...caller(url, body.apiKey), id: body.id };
    },
  };
}

export const approve = (who, { approvalId, intentHash }) =>
  who.post(`/v1/approvals/${approvalId}/approve`, { intentHash });

/**
 * A sweep reads every agent's history, and one a second would cost a third of most files. So a Purser keeps its own
 * pace, and is swept besides while a test waits. Gives the function that ends this.
 */
function sweepWhileWaiting(services) {
  let sweeping;
  const hurry = () =>
    void (sweeping ??= sweep(services)
      .catch((error) => services.log.error('sweep_failed', { error: describeError(error) }))
      .finally(() => (sweeping = null)));
  whileWaiting.add(hurry);
  return () => (whileWaiting.delete(hurry), sweeping);
}

/**
 * The real `purser dev` wiring in this process, against a fast sandbox. It runs on Postgres where there is one,
 * and else on PGlite, which `pglite` asks for. With `faults`, the ledger is reached through `proxy`.
 * Start one for each test file.
 */
export async function startPurser({
  env = {},
  ledger = 'horizon',
  faults = false,
  pglite = false,
  closeMs = 50,
  sandboxOptions = {},
} = {}) {
  const served = await serveSandbox({ port: 0, closeMs, ...sandboxOptions });
  const direct = ledger === 'rpc' ? `${served.url}/rpc` : served.url;
  const proxy = faults ? await startFaultProxy(direct) : null;
  // A test that names its own data folder expects the database in it to outlast a restart.
  const onShared = !pglite && !env.DATABASE_URL && !env.PURSER_DATA_DIR && process.env.SHARED_POSTGRES_URL;
  const postgres = onShared ? await startPostgres({ template: MIGRATED }) : null;
  const unfollow = postgres && followClock(postgres.url);
  const dataDir =
    postgres || env.DATABASE_URL ? await mkdtemp(join(tmpdir(), 'purser-test-')) : await newDataDir();
  const others = outsiders(served, sandboxOptions.passphrase);
  const treasury = others.account();
  const keys = { owner: newKey(), stranger: newKey(), operator: newKey() };
  const logs = [];
  const settings = readLocalSettings({
    PORT: '0',
    PURSER_DATA_DIR: dataDir,
    API_KEYS: `${keys.owner}:acme:olivia,${keys.stranger}:globex:gus`,
    OPERATOR_KEY: keys.operator,
    TREASURY_ADDRESS: `acme=${treasury.publicKey()}`,
    STELLAR_RPC_URL: `${served.url}/rpc`,
    [ledger === 'rpc' ? 'STELLAR_RPC_URL' : 'HORIZON_URL']: proxy?.url ?? direct,
    FRIENDBOT_URL: `${served.url}/friendbot`,
    // About twice a ledger: asking more often costs the machine more than it saves the test.
    LEDGER_POLL_MS: String(Math.min(Math.max(Math.round(closeMs / 2), 25), 100)),
    RATE_LIMIT_PER_MINUTE: '0',
    ...env,
    ...(postgres && { DATABASE_URL: postgres.url }),
  });
  const local = await startLocalPurser(
    settings,
    createLogger((line) => logs.push(line)),
  );
  const { url } = local;
  const stopSweeping = env.SWEEP_SECONDS ? null : sweepWhileWaiting(local.services);
  const purser = {
    url,
    dataDir,
    services: local.services,
    /** Each line that it has logged, as text. */
    logs,
    ledgerUrl: served.url,
    sandbox: served.sandbox,
    others,
    treasury,
    proxy,
    owner: caller(url, keys.owner),
    /** Another owner. */
    stranger: caller(url, keys.stranger),
    operator: caller(url, keys.operator),
    anonymous: caller(url),
    agent: (policy, fields) => createTestAgent(purser, policy, fields),
    async stop() {
      await stopSweeping?.();
      await local.stop();
      await proxy?.stop();
      await served.stop();
      unfollow?.();
      await postgres?.stop();
      await rm(dataDir, { recursive: true, force: true });
    },
  };
  return purser;
}
