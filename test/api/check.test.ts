import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { commandsFor } from '../cli/terminal.ts';
import { startPurser } from '../support/purser.ts';
import { missingSoroban, soroban } from '../support/soroban.ts';
import { XLM } from '../support/stellar.ts';

const LIMITS = { maxTxAmount: '50000', dailySpendingLimit: '50000', approvalThreshold: '30000' };

let purser, usdc, agent, run;
beforeAll(async () => {
  // A failure is believed only if no ledger closes between a check's reads.
  purser = await startPurser({ faults: true, closeMs: 500 });
  usdc = purser.others.issuer();
  agent = await purser.agent({
    allowedAssets: ['XLM', usdc.asset],
    limits: { XLM: LIMITS, [usdc.asset]: LIMITS },
    haltAfterFailures: 1,
  });
  run = commandsFor(purser.url)(agent.api);
});
afterAll(() => purser.stop());

const check = async (amount, asset = 'XLM') =>
  (
    await agent.api.post(`${agent.path}/intents/check`, {
      type: 'payment',
      destination: 'alice',
      asset,
      amount,
    })
  ).body;

test('a check says what the ledger would refuse, and reserves, records and counts nothing', async () => {
  const activity = async () => (await purser.owner.get(`${agent.path}/activity`)).body.data;
  const before = await activity();
  expect(await check('1')).toEqual({ result: 'allow', rule: null, policyVersion: 1, wouldFail: null });
  expect(await check('1', usdc.asset)).toMatchObject({
    result: 'allow',
    wouldFail: {
      code: 'destination_no_trustline',
      message: 'The destination has no trustline for this asset.',
    },
  });
  expect(await check('20000')).toMatchObject({
    result: 'allow',
    wouldFail: { code: 'insufficient_balance' },
  });
  expect(await check('40000')).toMatchObject({
    result: 'requires_approval',
    wouldFail: { code: 'insufficient_balance' },
  });
  expect(await activity()).toEqual(before);
  expect((await agent.budget()).data[0]).toMatchObject({ held: '0.0000000', remaining: '50000.0000000' });
  expect((await agent.pay('1')).body.status).toBe('confirmed');
  expect(agent.received()).toBe(XLM(1));
});

test.skipIf(missingSoroban())('a contract call is run, and a trustline simulated', async () => {
  const { xlm } = soroban(purser.ledgerUrl);
  const own = await purser.agent({
    allowedTypes: ['contract_call', 'trustline'],
    allowedAssets: ['XLM', usdc.asset],
    limits: { XLM: LIMITS, [usdc.asset]: LIMITS },
    allowedContracts: [{ contractId: xlm, functions: ['transfer'] }],
  });
  const checked = async (intent) => (await own.api.post(`${own.path}/intents/check`, intent)).body;
  const transfer = (amount) =>
    checked({
      type: 'contract_call',
      contractId: xlm,
      function: 'transfer',
      args: [
        { type: 'address', value: own.address },
        { type: 'address', value: own.payee },
        { type: 'i128', value: `${XLM(amount)}` },
      ],
    });
  expect(await transfer(1)).toMatchObject({ result: 'allow', wouldFail: null });
  expect((await transfer(20_000)).wouldFail.code).toBe('insufficient_balance');
  await usdc.send(own.address, '1');
  expect((await checked({ type: 'trustline', asset: usdc.asset, limit: '0' })).wouldFail.code).toBe(
    'trustline_not_empty',
  );
});

test('pay --check shows it, and exits 3', async () => {
  expect(await run('pay', '1', 'alice', '--check')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/Simulation +passes now/),
  });
  expect(await run('pay', '20000', 'alice', '--check')).toMatchObject({
    code: 3,
    stdout: expect.stringContaining('would fail now (insufficient_balance): This needs 20000.'),
  });
});

test('a ledger that does not answer is never shown as fine', async () => {
  purser.proxy.intercept(() => 'drop');
  onTestFinished(() => purser.proxy.intercept(null));
  expect(await check('1')).toMatchObject({ result: 'allow', wouldFail: { code: 'ledger_unavailable' } });
  expect(await run('pay', '1', 'alice', '--check')).toMatchObject({
    code: 6,
    stdout: expect.stringContaining('unknown (ledger_unavailable)'),
  });
});

test('nor is one that is far behind', async () => {
  purser.proxy.intercept(async ({ kind, forward }) => {
    const reply = await forward();
    if (kind !== 'head') return reply;
    const old = `"closed_at":"${new Date(Date.now() - 600_000).toISOString().slice(0, 19)}Z"`;
    return new Response((await reply.text()).replaceAll(/"closed_at": ?"[^"]+"/g, old), reply);
  });
  onTestFinished(() => purser.proxy.intercept(null));
  await expect.poll(async () => (await check('1')).wouldFail?.code, { timeout: 20_000 }).toBe('inconclusive');
});
