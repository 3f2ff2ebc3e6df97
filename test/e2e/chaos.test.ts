import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { serveSandbox } from '../../lib/sandbox/index.ts';
import { recordHash } from '../../lib/db/chain.ts';
import { caller, eventually, newKey, readAll } from '../support/http.ts';
import { freePort, missingPostgres, query, startServer } from '../support/postgres.ts';
import { spawnServer } from '../support/process.ts';
import { createTestAgent } from '../support/purser.ts';
import { outsiders } from '../support/stellar.ts';
import { expectPaidOnce, FINAL } from '../support/ledger-checks.ts';
import { sized } from '../support/soak.ts';

const PAYMENTS = sized(150, 500);
const AGENTS = 4;
const CHANNELS = 24;
const CLIENTS = 8;
/** Clients stay this close to the ledger, so that faults strike admissions as well as payments. */
const AHEAD = sized(40, 60);
const PATIENCE_MS = 240_000;

test.skipIf(missingPostgres())(
  `${PAYMENTS} payments are each made once while servers are killed and Postgres crashes`,
  { timeout: 2 * PATIENCE_MS },
  async ({ onTestFinished }) => {
    const postgres = await startServer();
    onTestFinished(() => postgres.stop());
    const served = await serveSandbox({ closeMs: 250 });
    onTestFinished(() => served.stop());
    const { sandbox } = served;
    const ownerKey = newKey();
    const env = {
      DATABASE_URL: postgres.url,
      PURSER_DATA_DIR: await mkdtemp(join(tmpdir(), 'purser-chaos-')),
      API_KEYS: `${ownerKey}:acme`,
      FRIENDBOT_URL: `${served.url}/friendbot`,
      CHANNEL_ACCOUNTS: String(CHANNELS),
      TX_TIMEOUT_SECONDS: '10',
      SWEEP_SECONDS: '0.5',
      LEDGER_POLL_MS: '100',
      RATE_LIMIT_PER_MINUTE: '0',
    };
    onTestFinished(() => rm(env.PURSER_DATA_DIR, { recursive: true }));
    // One asks Horizon and the other RPC, so each takes over envelopes that the other sent.
    const envs = [
      { ...env, PORT: String(await freePort()), HORIZON_URL: served.url },
      { ...env, PORT: String(await freePort()), STELLAR_RPC_URL: `${served.url}/rpc` },
    ];
    const servers = await Promise.all(envs.map((own) => spawnServer(own)));
    onTestFinished(() => Promise.all(servers.map((server) => server.kill())));
    const urls = servers.map(({ url }) => url);
    const owner = caller(urls[0], ownerKey);
    const world = { url: urls[0], owner, sandbox, others: outsiders(served) };
    const agents = await Promise.all(Array.from({ length: AGENTS }, () => createTestAgent(world)));
    const count = async (from) =>
      Number((await query(postgres.url, `select count(*) from ${from}`))[0].count);
    await eventually(async () => (await count('lanes')) === AGENTS + CHANNELS, 'the channels');

    const setUp = sandbox.transactions().length;
    const landed = (least) =>
      eventually(
        () => sandbox.transactions().length - setUp >= least,
        `${least} payments`,
        PATIENCE_MS,
      ).catch(async (cause) => {
        const left = await query(
          postgres.url,
          `select status, error, tries, waiting_for_lane, due_at, busy_until, hold_reason from intents, deployment
             where status <> 'confirmed'`,
        );
        throw new Error(`These are left: ${JSON.stringify(left)}`, { cause });
      });

    const ids = [];
    let next = 0;
    let unanswered = 0;
    async function client() {
      for (let n; (n = next++) < PAYMENTS;) {
        await landed(n - AHEAD);
        const { path, api } = agents[n % AGENTS];
        // Each amount is its own, so that one payment cannot stand in for another.
        const payment = {
          type: 'payment',
          destination: 'alice',
          asset: 'XLM',
          amount: `1.${String(n).padStart(7, '0')}`,
        };
        let tries = n;
        const send = async () => {
          const reply = await caller(urls[tries++ % urls.length], api.key)
            .post(`${path}/intents`, payment, { 'idempotency-key': `payment-${n}` })
            .catch(() => null);
          if (reply && reply.status < 500) return reply;
          unanswered += 1;
        };
        const reply = await eventually(send, 'an answer', PATIENCE_MS);
        expect(reply.status, reply.text).toBe(202);
        ids[n] = reply.body.id;
      }
    }

    let orphaned = 0;
    async function kill(...which) {
      const ends = await Promise.all(which.map((n) => servers[n].kill('SIGKILL')));
      // A code means that it had already died by itself.
      for (const { code, stderr } of ends) expect(code, stderr).toBeNull();
      if (which.length === servers.length) orphaned += await count('attempts where outcome is null');
      await Promise.all(which.map(async (n) => (servers[n] = await spawnServer(envs[n]))));
    }
    async function wreck() {
      const faults = [
        [0.06, () => postgres.restart()],
        [0.18, () => kill(0, 1)],
        [0.32, () => kill(0)],
        [0.56, () => postgres.restart()],
        [0.68, () => kill(1)],
      ];
      for (const [share, fault] of faults) {
        await landed(Math.round(share * PAYMENTS));
        await fault();
      }
    }

    await Promise.all([wreck(), ...Array.from({ length: CLIENTS }, client)]);
    await landed(PAYMENTS);
    const unfinished = `intents where status not in ('${FINAL.join("', '")}')`;
    await eventually(async () => (await count(unfinished)) === 0, 'every intent to end', PATIENCE_MS);

    expect(unanswered).toBeGreaterThan(0);
    expect(orphaned).toBeGreaterThan(0);
    expect(await count('lanes where intent_id is not null')).toBe(0);
    expect(await count('attempts where outcome is null')).toBe(0);
    for (const [index, agent] of agents.entries()) {
      const own = ids.filter((_, n) => n % AGENTS === index).toSorted();
      const intents = await readAll(owner, `${agent.path}/intents`);
      expect(intents.map(({ id }) => id).toSorted()).toEqual(own);
      await expectPaidOnce(sandbox, agent, intents);

      const chain = (await readAll(owner, `${agent.path}/activity`)).toReversed();
      expect(chain.map(({ previousHash }) => previousHash)).toEqual([
        null,
        ...chain.slice(0, -1).map(recordHash),
      ]);
      const confirmed = chain.filter(({ event }) => event === 'intent.confirmed');
      expect(confirmed.map(({ intentId }) => intentId).toSorted()).toEqual(own);
    }
  },
);
