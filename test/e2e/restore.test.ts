import { execFile } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Keypair, Operation } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { formatAmount } from '../../lib/core/amount.ts';
import { startLocalPurser } from '../../lib/hosts/dev/server.ts';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { createLogger } from '../../lib/core/log.ts';
import { serveSandbox } from '../../lib/sandbox/index.ts';
import { dayOf, startOfDay } from '../../lib/budgets/budget.ts';
import { readDailySpend } from '../../lib/agents/intents.ts';
import { commandsFor } from '../cli/terminal.ts';
import { buy, eventsOf, settle, settledStatement } from '../support/books.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { caller, eventually, newKey } from '../support/http.ts';
import { missingPostgres, POSTGRES_BIN, query, startPostgres } from '../support/postgres.ts';
import { approve, createTestAgent } from '../support/purser.ts';
import { missingSoroban, soroban } from '../support/soroban.ts';
import { outsiders, XLM } from '../support/stellar.ts';

/** Where the old server has left nothing in flight, there is no expiry to wait for. */
const HELD = { HOLD: 'true', TX_TIMEOUT_SECONDS: '1' };

const tool = (name, ...args) => promisify(execFile)(join(POSTGRES_BIN, name), args);

describe.skipIf(missingPostgres())('Once: restoring a backup', { timeout: 180_000 }, () => {
  let postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.stop());

  /** One ledger and one set of keys, which outlive each database and server. */
  async function deployment(ledger, sandboxOptions, firstEnv) {
    const served = await serveSandbox({ port: 0, closeMs: 50, ...sandboxOptions });
    const dataDir = await mkdtemp(join(tmpdir(), 'purser-test-'));
    const keys = { owner: newKey(), operator: newKey() };
    const stops = [];
    onTestFinished(async () => {
      for (const stop of stops) await stop();
      await served.stop();
      await rm(dataDir, { recursive: true });
    });

    async function start(database, env) {
      const proxy = await startFaultProxy(ledger === 'rpc' ? `${served.url}/rpc` : served.url);
      const settings = readLocalSettings({
        PORT: '0',
        PURSER_DATA_DIR: dataDir,
        DATABASE_URL: database,
        API_KEYS: `${keys.owner}:acme`,
        OPERATOR_KEY: keys.operator,
        [ledger === 'rpc' ? 'STELLAR_RPC_URL' : 'HORIZON_URL']: proxy.url,
        FRIENDBOT_URL: `${served.url}/friendbot`,
        LEDGER_POLL_MS: '25',
        SWEEP_SECONDS: '1',
        CHANNEL_ACCOUNTS: '2',
        ...env,
      });
      const local = await startLocalPurser(
        settings,
        createLogger(() => {}),
      );
      const [url, stop] = [local.url, () => local.stop()];
      stops.push(stop, proxy.stop);
      const [owner, operator] = [caller(url, keys.owner), caller(url, keys.operator)];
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
        agent: (policy) => createTestAgent(purser, policy),
        hold: (engaged) => operator.put('/v1/hold', { engaged }),
        command: commandsFor(url)(operator),
        read: async (id) => (await owner.get(`/v1/intents/${id}`)).body,
        reaches: (id, status) => eventually(async () => (await purser.read(id)).status === status, status),
        budget: async ({ path }) => (await owner.get(`${path}/budget`)).body,
        /** Gives a function that restores it into a new database. */
        async backUp() {
          const file = join(dataDir, 'backup');
          await tool('pg_dump', '--format=custom', `--file=${file}`, database);
          return async () => {
            const restored = await postgres.createDatabase();
            await tool('pg_restore', '--exit-on-error', `--dbname=${restored}`, file);
            return restored;
          };
        },
      };
      return purser;
    }
    return { start, first: await start(await postgres.createDatabase(), firstEnv) };
  }

  const queue = async (agent, amount, extra) => (await agent.submit(amount, extra)).body.id;

  test.each(['horizon', 'rpc'])(
    'with twenty payments queued pays each once, and the budget equals the ledger (%s)',
    async (ledger) => {
      const { start, first } = await deployment(ledger);
      const agent = await first.agent();
      expect((await first.command('reconcile')).stderr).toContain('not held');
      await first.hold(true);
      const ids = await Promise.all(Array.from({ length: 20 }, () => queue(agent, '3')));
      const restore = await first.backUp();
      await first.hold(false);
      const paid = [];
      for (const id of ids) paid.push(await agent.reaches(id, 'confirmed'));
      await first.stop();

      const held = await start(await restore(), HELD);
      expect((await held.read(ids[0])).status).toBe('queued');
      expect((await held.command('reconcile', '--json')).json).toMatchObject([
        { settled: 20, unpaid: 0, parked: 0, forgotten: 0 },
      ]);
      // The chart puts a payment on the day that it was last updated.
      for (const { id, updatedAt } of paid) expect((await held.read(id)).updatedAt <= updatedAt).toBe(true);
      const chart = await readDailySpend(held.services.db.sql, agent.id, startOfDay(dayOf(new Date())), 2);
      expect(chart.get('XLM').reduce((sum, { stroops }) => sum + stroops, 0n)).toBe(XLM(60));
      await held.stop();
      const resumed = await start(held.database);
      await resumed.hold(false);
      const next = await resumed.owner.post(`${agent.path}/intents`, {
        type: 'payment',
        destination: 'alice',
        asset: 'XLM',
        amount: '1',
      });
      await resumed.reaches(next.body.id, 'confirmed');

      expect(agent.received()).toBe(XLM(61));
      for (const { id, txHash, fee } of paid)
        expect(await resumed.read(id)).toMatchObject({ status: 'confirmed', txHash, fee });
      const hashes = new Set([...paid, await resumed.read(next.body.id)].map(({ txHash }) => txHash));
      const fees = resumed.sandbox
        .transactions()
        .reduce((sum, { hash, feeCharged }) => (hashes.has(hash) ? sum + feeCharged : sum), 0n);
      expect(await resumed.budget(agent)).toMatchObject({
        data: [{ spent: '61.0000000', held: '0.0000000' }],
        fees: { spent: formatAmount(fees), held: '0.0000000' },
      });
      const { lines } = (await settledStatement(resumed, agent)).data[0];
      expect(lines.filter(({ kind }) => kind === 'payment')).toHaveLength(21);
      expect(await eventsOf(resumed, agent, 'agent.drift')).toEqual([]);
    },
  );

  test('settles what the ledger proves, parks what it does not, and counts the rest', async () => {
    const brief = { TX_TIMEOUT_SECONDS: '6' };
    const { start, first } = await deployment('horizon', {}, brief);
    const [agent, slow] = [await first.agent(), await first.agent()];
    const memo = { memo: { type: 'id', value: '42' } };
    const dropped = [];
    const dropSubmissions = () =>
      first.proxy.intercept((request) =>
        request.kind === 'submit' && dropped.push(request) ? 'drop' : request.forward(),
      );

    // Before the backup.
    const approved = (await agent.pay('60')).body;
    const late = (await slow.pay('70')).body;
    const unanswered = (await agent.pay('80')).body;
    dropSubmissions();
    const replaced = await queue(slow, '2');
    const { txHash: firstEnvelope } = await slow.reaches(replaced, 'submitted');
    await first.hold(true);
    const twins = [await queue(agent, '5', memo), await queue(agent, '5', memo)];
    const otherCustomer = await queue(agent, '5', { memo: { type: 'id', value: '43' } });
    const intent = { type: 'payment', destination: 'alice', asset: 'XLM', amount: '11' };
    const schedule = (await first.owner.post(`${agent.path}/schedules`, { cron: '0 0 1 1 *', intent })).body;
    await query(first.database, `update schedules set next_run_at = now() - interval '1 second'`);
    const restore = await first.backUp();

    // After it.
    await first.owner.post(`/v1/intents/${twins[1]}/cancel`);
    await first.owner.post(`/v1/intents/${otherCustomer}/cancel`);
    await slow.reaches(replaced, 'queued');
    first.proxy.intercept(null);
    await first.hold(false);
    await approve(first.owner, approved);
    await agent.pay('7');
    await eventually(() => agent.received() === XLM(60 + 5 + 11 + 7) && slow.received() === XLM(2));
    const twinHash = (await agent.reaches(twins[0], 'confirmed')).txHash;

    // The old server's last envelope reaches the ledger only after the reconciliation has begun.
    const held = await start(await restore(), { HOLD: 'true', ...brief });
    const repeat = (await held.owner.post(`${agent.path}/intents`, { ...intent, amount: '7' })).body.id;
    dropped.length = 0;
    dropSubmissions();
    await approve(first.owner, late);
    await eventually(() => dropped[0]);
    const abandoned = (await held.operator.post('/v1/reconcile')).body;
    await dropped[0].forward();
    await first.stop();
    expect(abandoned).toMatchObject({ data: [], waitingFor: expect.stringContaining('could still land') });

    // Two at once, after one that never finished.
    const runs = await Promise.all([held.command('reconcile'), held.command('reconcile', '--json')]);
    expect(runs[0].stdout).toContain(`7.0000000 XLM to ${agent.payee}`);
    expect(runs[1].json).toMatchObject([
      { settled: 1, unpaid: 2, parked: 3, forgotten: 3, skippedSchedules: 1 },
      { settled: 2, unpaid: 0, parked: 0, forgotten: 0 },
    ]);
    for (const id of [approved.id, late.id, replaced]) expect((await held.read(id)).status).toBe('confirmed');
    expect((await held.read(replaced)).txHash).not.toBe(firstEnvelope);
    expect((await held.read(unanswered.id)).status).toBe('awaiting_approval');
    for (const id of [...twins, repeat])
      expect(await held.read(id)).toMatchObject({ status: 'dead_letter', error: { code: 'unproven' } });
    expect((await held.read(twins[1])).error.message).toContain(twinHash);
    expect((await held.budget(agent)).data[0].spent).toBe('83.0000000');
    expect((await held.budget(slow)).data[0]).toMatchObject({ spent: '72.0000000', held: '0.0000000' });

    // A person decides, and one payment answers for one intent.
    expect((await held.command('reconcile', 'match', repeat, twinHash)).code).toBe(1);
    expect((await held.command('reconcile', 'match', twins[0], twinHash)).stdout).toContain('confirmed');
    expect((await held.command('reconcile', 'match', twins[1], twinHash)).code).toBe(1);
    expect((await held.budget(agent)).data[0].spent).toBe('83.0000000');

    await held.stop();
    const resumed = await start(held.database);
    await resumed.hold(false);
    await resumed.reaches(otherCustomer, 'confirmed');
    await settledStatement(resumed, agent);
    expect([agent.received(), slow.received()]).toEqual([XLM(88), XLM(72)]);
    expect((await resumed.owner.get(agent.path)).body.status).toBe('active');
    const [run] = (await resumed.owner.get(`${agent.path}/schedules`)).body.data;
    expect(run).toMatchObject({ id: schedule.id, lastIntentId: null, lastError: { code: 'unproven' } });
  });

  test('the spend of an agent that was funded after the backup is counted', async () => {
    const { start, first } = await deployment('horizon', {}, { CHANNEL_ACCOUNTS: '0' });
    const agent = await first.agent();
    const restored = await (await first.backUp())();
    await query(
      restored,
      'delete from movements; delete from history_cursors; update agents set funded = false',
    );
    await agent.pay('7');
    await first.stop();

    const held = await start(restored, { ...HELD, SWEEP_SECONDS: '3600', FRIENDBOT_URL: undefined });
    // As when it is further back than one sweep reaches.
    await eventually(async () => (await held.owner.get(agent.path)).body.status === 'active');
    await query(restored, 'update agents set funded = false');
    held.proxy.intercept((request) => (request.path.includes('friendbot') ? 'drop' : request.forward()));
    await held.owner.post('/v1/agents', {
      name: 'unfunded',
      signer: 'wallet',
      stellarAddress: Keypair.random().publicKey(),
    });
    expect((await held.command('reconcile', '--json', '--wait', '30')).json).toMatchObject([
      { agentId: agent.id, forgotten: 1 },
    ]);
    expect((await held.budget(agent)).data[0].spent).toBe('7.0000000');
  });

  test('a payment that failed stays failed, and one hidden by a gap in the history is parked', async () => {
    const { start, first } = await deployment('horizon', { retentionLedgers: 3000 });
    const [hidden, failing] = [await first.agent(), await first.agent()];
    await settledStatement(first, hidden);
    await first.hold(true);
    const lost = await queue(hidden, '4');
    const restoreWithGap = await first.backUp().then((restore) => restore());
    await first.hold(false);
    await hidden.reaches(lost, 'confirmed');
    await first.hold(true);
    first.sandbox.skip(3100);

    // The payee merges its account between the simulation and the ledger.
    await settledStatement(first, failing);
    const doomed = await queue(failing, '4');
    const restore = await first.backUp();
    let merged;
    first.proxy.intercept(async (request) => {
      if (request.kind === 'submit')
        await (merged ??= first.others.run(
          failing.alice,
          Operation.accountMerge({ destination: hidden.payee }),
        ));
      return request.forward();
    });
    await first.hold(false);
    const { error, txHash } = await failing.reaches(doomed, 'failed');
    await first.stop();

    const [older, newer] = [await start(restoreWithGap, HELD), await start(await restore(), HELD)];
    await Promise.all([older, newer].map((purser) => purser.command('reconcile')));
    expect(await newer.read(doomed)).toMatchObject({ status: 'failed', error, txHash });
    expect(await older.read(lost)).toMatchObject({
      status: 'dead_letter',
      error: { message: expect.stringContaining('gap') },
    });
    expect((await older.budget(hidden)).data[0].spent).toMatch(/^4\.0000[01]00$/);
  });

  test.skipIf(missingSoroban())(
    'an x402 payment is proven by its nonce, and a contract call is parked',
    async () => {
      const { start, first } = await deployment('rpc', { closeMs: 150 });
      const chain = soroban(first.ledgerUrl);
      const allowedContracts = [{ contractId: chain.xlm, functions: ['transfer'] }];
      const agent = await first.agent({ allowedTypes: ['x402', 'contract_call'], allowedContracts });
      const args = [agent.address, agent.payee].map((value) => ({ type: 'address', value }));
      const call = {
        type: 'contract_call',
        contractId: chain.xlm,
        function: 'transfer',
        args: [...args, { type: 'i128', value: '30000000' }],
      };
      await first.hold(true);
      const bought = (await buy(agent, chain, '20000000')).body.id;
      const called = (await agent.api.post(`${agent.path}/intents`, call)).body.id;
      const restore = await first.backUp();
      await first.hold(false);
      await settle(agent, chain, bought);
      const { txHash, fee } = await agent.reaches(called, 'confirmed');
      await first.stop();

      const held = await start(await restore(), HELD);
      // Past the life of any x402 entry.
      const hurry = setInterval(() => held.sandbox.skip(10), 400);
      const { json } = await held.command('reconcile', '--json').finally(() => clearInterval(hurry));
      expect(json).toMatchObject([{ settled: 1, parked: 1, forgotten: 1 }]);
      expect(await held.read(bought)).toMatchObject({ status: 'confirmed', fee: '0.0000000' });
      await held.owner.post(`/v1/intents/${called}/match`, { txHash });
      expect(await held.budget(agent)).toMatchObject({
        data: [{ spent: '5.0000000', held: '0.0000000' }],
        fees: { spent: fee },
      });
    },
  );
});
