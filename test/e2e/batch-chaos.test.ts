import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { formatAmount, toStroops } from '../../lib/core/amount.ts';
import { serveSandbox } from '../../lib/sandbox/index.ts';
import { walletApprover } from '../support/approvers.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { caller, eventually, newKey } from '../support/http.ts';
import {
  asPaid,
  closingTrustlines,
  issueTo,
  onLedger,
  payrollPolicy,
  rowsFor,
  sendBatch,
  strangers,
  whenDone,
} from '../support/payroll.ts';
import { freePort, missingPostgres, query, startPostgres } from '../support/postgres.ts';
import { spawnServer } from '../support/process.ts';
import { createTestAgent } from '../support/purser.ts';
import { sized } from '../support/soak.ts';
import { outsiders } from '../support/stellar.ts';

const ROWS = sized(200, 1000);
const BAD = sized(6, 20);
const CHANNELS = 2;
const KILLS = sized(
  [
    [0, 0, 1],
    [6, 0],
    [10, 1],
  ],
  [
    [0, 0, 1],
    [8, 0],
    [16, 1],
    [24, 0, 1],
    [32, 0],
    [40, 0, 1],
  ],
);
const PATIENCE_MS = sized(240_000, 900_000);

test.skipIf(missingPostgres())(
  `Once: of ${ROWS} rows with one signed approval, ${BAD} go bad after simulation while servers are killed`,
  { timeout: 2 * PATIENCE_MS },
  async ({ onTestFinished }) => {
    const postgres = await startPostgres();
    onTestFinished(() => postgres.stop());
    const served = await serveSandbox({ closeMs: 500 });
    onTestFinished(() => served.stop());
    const proxy = await startFaultProxy(`${served.url}/rpc`);
    onTestFinished(() => proxy.stop());
    const [ownerKey, approver] = [newKey(), walletApprover()];
    const env = {
      DATABASE_URL: postgres.url,
      PURSER_DATA_DIR: await mkdtemp(join(tmpdir(), 'purser-chaos-')),
      API_KEYS: `${ownerKey}:acme`,
      STELLAR_RPC_URL: proxy.url,
      FRIENDBOT_URL: `${served.url}/friendbot`,
      CHANNEL_ACCOUNTS: String(CHANNELS),
      APPROVER_KEYS: `ann=${approver.pin}`,
      SIGNED_APPROVAL_FROM: 'XLM=10',
      TX_TIMEOUT_SECONDS: '60',
      SWEEP_SECONDS: '1',
      LEDGER_POLL_MS: '100',
      RATE_LIMIT_PER_MINUTE: '0',
    };
    onTestFinished(() => rm(env.PURSER_DATA_DIR, { recursive: true }));
    const envs = [
      { ...env, PORT: String(await freePort()) },
      { ...env, PORT: String(await freePort()) },
    ];
    const servers = await Promise.all(envs.map((own) => spawnServer(own)));
    onTestFinished(() => Promise.all(servers.map((server) => server.kill())));
    const { url } = servers[0];
    const world = { url, owner: caller(url, ownerKey), sandbox: served.sandbox, others: outsiders(served) };
    const count = async (from) =>
      Number((await query(postgres.url, `select count(*) from ${from}`))[0].count);

    const usdc = world.others.issuer();
    const agent = await createTestAgent(world, payrollPolicy(usdc.asset));
    const payees = strangers(world, ROWS);
    // Five in the first pack, which is more than a row has pairs, and the rest spread out.
    const places = Array.from({ length: BAD }, (_, n) => (n < 5 ? 7 * n : Math.floor((n * ROWS) / BAD)));
    const bad = places.map((place) => payees[place]);
    await issueTo(world, usdc, agent, bad);
    const payments = rowsFor(payees).map((row, n) =>
      places.includes(n) ? { ...row, asset: usdc.asset } : row,
    );
    await eventually(async () => (await count('lanes')) === 1 + CHANNELS, 'the channels');

    proxy.intercept(closingTrustlines(world, bad, usdc.asset));
    const batch = await sendBatch(world, agent, payments, { approver });

    // Once so many transactions have landed, and another is on its way.
    const setUp = served.sandbox.transactions().length;
    let orphaned = 0;
    for (const [landed, ...which] of KILLS) {
      const isDue = async () =>
        (await count(`batches where status = 'done'`)) === 1 ||
        (served.sandbox.transactions().length - setUp >= landed &&
          (await count('attempts where outcome is null')) > 0);
      await eventually(isDue, 'progress', PATIENCE_MS);
      const ends = await Promise.all(which.map((n) => servers[n].kill('SIGKILL')));
      // A code means that it had already died by itself.
      for (const { code, stderr } of ends) expect(code, stderr).toBeNull();
      if (which.length === 2) orphaned += await count('attempts where outcome is null');
      await Promise.all(which.map(async (n) => (servers[n] = await spawnServer(envs[n]))));
    }

    const rows = await whenDone(world, batch, PATIENCE_MS);
    const good = payments.filter((_, n) => !places.includes(n));
    expect(onLedger(world, agent).paid).toEqual(asPaid(good));
    const unpaid = rows.filter(({ status }) => status !== 'confirmed');
    const codes = unpaid.map(({ batchIndex, status, error }) => `${batchIndex} ${status} ${error?.code}`);
    // Gate 5 finds one whose envelope expired while the servers were down.
    expect(codes.map((each) => each.replace('destination_no_trustline', 'op_no_trust')).join()).toBe(
      places.map((place) => `${place} failed op_no_trust`).join(),
    );
    expect(codes.join()).toContain('op_no_trust');
    const spent = formatAmount(good.reduce((sum, { amount }) => sum + toStroops(amount), 0n));
    const { data, fees } = await agent.budget();
    expect(Object.fromEntries(data.map((each) => [each.asset, [each.spent, each.held]]))).toEqual({
      XLM: [spent, '0.0000000'],
      [usdc.asset]: ['0.0000000', '0.0000000'],
    });
    const trustlines = BigInt(await count('intents where batch_id is null'));
    const charged = onLedger(world, agent).transactions.reduce(
      (sum, { feeCharged }) => sum + feeCharged,
      100n * trustlines,
    );
    expect(fees).toMatchObject({ spent: formatAmount(charged), held: '0.0000000' });
    expect(orphaned).toBeGreaterThan(0);
    expect(await count('approvals')).toBe(1);
    expect(await count('lanes where intent_id is not null')).toBe(0);
    expect(await count('attempts where outcome is null')).toBe(0);
  },
);
