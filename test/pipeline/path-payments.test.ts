import { Asset, Keypair, Operation } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { namedAssets } from '../../lib/core/asset.ts';
import { PASSPHRASES } from '../../lib/core/networks.ts';
import { practiceOn } from '../../lib/hosts/dev/practice.ts';
import { commandsFor } from '../cli/terminal.ts';
import { eventsOf, settledStatement } from '../support/books.ts';
import { connectMcp } from '../support/mcp.ts';
import { approve, startPurser } from '../support/purser.ts';
import { sdkAsset, XLM } from '../support/stellar.ts';

// The practice market sells USDC for 4 XLM, and EURC for 1.1 USDC.
const { USDC, EURC } = namedAssets(PASSPHRASES.sandbox);
const LIMITS = { maxTxAmount: '100', dailySpendingLimit: '120', approvalThreshold: '80' };

describe.each(['horizon', 'rpc'])('paying with another asset, on %s', (ledger) => {
  let purser;
  const shop = Keypair.random();
  const got = (asset) => purser.sandbox.balance(shop.publicKey(), asset);
  const agentWith = (assets = ['XLM', USDC, EURC], payee = {}) =>
    purser.agent({
      limits: Object.fromEntries(assets.map((asset) => [asset, LIMITS])),
      allowedDestinations: [{ address: shop.publicKey(), name: 'alice', ...payee }],
    });
  const withXlm = (max, asset = 'USDC') => ({ asset, payWith: { asset: 'XLM', max } });
  const budgetOf = async (agent, asset = 'XLM') =>
    (await agent.budget()).data.find((each) => each.asset === asset);

  beforeAll(async () => {
    purser = await startPurser({ ledger, env: { SWEEP_SECONDS: '0.2' } });
    const practice = practiceOn(
      purser.services.ledger,
      `${purser.ledgerUrl}/friendbot`,
      purser.services.runtime,
    );
    await practice.open(shop);
    await practice.openMarket();
  });
  afterAll(() => purser.stop());

  test('Bounded: max is judged and reserved, the cost is posted, and the statement is the ledger’s', async () => {
    const agent = await agentWith();
    const before = got(USDC);
    expect((await agent.pay('1', withXlm('100.0000001'))).body.rule).toBe('max_amount');
    const { body: waiting } = await agent.pay('10', withXlm('90'));
    expect(waiting.status).toBe('awaiting_approval');
    expect(await budgetOf(agent)).toMatchObject({ held: '90.0000000', spent: '0.0000000' });
    expect((await agent.pay('1', withXlm('31'))).body.rule).toBe('daily_limit');

    await approve(await agent.approver(), waiting);
    expect(await agent.reaches(waiting.id, 'confirmed', 'failed')).toMatchObject({
      status: 'confirmed',
      cost: '40.0000000',
    });
    expect(got(USDC) - before).toBe(XLM(10));
    expect(await budgetOf(agent)).toMatchObject({ held: '0.0000000', spent: '40.0000000' });
    expect(await budgetOf(agent, USDC)).toMatchObject({ spent: '0.0000000' });

    const { data: assets } = await settledStatement(purser, agent);
    const lumens = assets.find(({ asset }) => asset === 'XLM');
    expect(XLM(Number(lumens.closing))).toBe(purser.sandbox.balance(agent.address));
    const payments = assets
      .flatMap(({ lines }) => lines)
      .filter(({ intentId, kind }) => intentId === waiting.id && kind !== 'fee');
    expect(payments).toMatchObject([
      { kind: 'payment', amount: '-40.0000000', counterparty: shop.publicKey(), payee: 'alice' },
    ]);
    expect(await eventsOf(purser, agent, 'agent.drift')).toEqual([]);
    expect((await purser.owner.get(agent.path)).body.status).toBe('active');
  });

  test('a price above max fails by name, and frees what was reserved', async () => {
    const agent = await agentWith();
    const { body } = await agent.pay('10', withXlm('39.9999999'));
    expect(body).toMatchObject({
      status: 'failed',
      error: { message: expect.stringContaining('payWith.max') },
    });
    // Only Horizon can tell before a fee is paid.
    const expected = { horizon: ['price_above_max', null], rpc: ['op_over_source_max', '0.0000100'] };
    expect([body.error.code, body.fee]).toEqual(expected[ledger]);
    expect(await budgetOf(agent)).toMatchObject({ held: '0.0000000', spent: '0.0000000' });
  });

  test('only Horizon finds a path through a third asset', async () => {
    const { body } = await (await agentWith()).pay('10', withXlm('50', 'EURC'));
    const expected = {
      horizon: { status: 'confirmed', cost: '44.0000000', intent: { payWith: { path: [USDC] } } },
      rpc: {
        status: 'failed',
        error: { code: 'op_too_few_offers' },
        simulation: { warnings: [{ code: 'price_unknown' }] },
      },
    };
    expect(body).toMatchObject(expected[ledger]);
  });

  if (ledger !== 'horizon') return;

  test('a stranger’s asset is never on the path, however cheap it looks', async () => {
    const bait = purser.others.issuer('BAIT');
    const { keypair } = bait;
    await purser.others.run(keypair, Operation.changeTrust({ asset: sdkAsset(USDC) }));
    await purser.services.faucet([keypair.publicKey()], USDC, '5');
    const sell = (selling, buying) => Operation.manageSellOffer({ selling, buying, amount: '5', price: '1' });
    await purser.others.run(
      keypair,
      sell(sdkAsset(bait.asset), Asset.native()),
      sell(sdkAsset(USDC), sdkAsset(bait.asset)),
    );
    const agent = await agentWith();
    expect((await agent.pay('1', withXlm('50'))).body).toMatchObject({
      cost: '4.0000000',
      intent: { payWith: { path: [] } },
    });
    const own = await agent.pay('1', {
      asset: 'USDC',
      payWith: { asset: 'XLM', max: '50', path: [bait.asset] },
    });
    expect([own.status, own.body.code]).toEqual([400, 'invalid_intent']);
  });

  test('Bounded: a payee’s limit binds what it gets, and what that costs', async () => {
    const limits = { USDC: { dailySpendingLimit: '5' }, XLM: { dailySpendingLimit: '30' } };
    const agent = await agentWith(undefined, { limits });
    expect((await agent.pay('3', withXlm('20'))).body.cost).toBe('12.0000000');
    const denial = async (...args) => (await agent.pay(...args)).body;
    expect(await denial('3', withXlm('13'))).toMatchObject({ scope: 'payee', remaining: '2.0000000' });
    expect(await denial('1', withXlm('19'))).toMatchObject({ scope: 'payee', remaining: '18.0000000' });
  });

  test('both assets must be allowed, and what cannot be a path payment is refused', async () => {
    const agent = await agentWith(['XLM', EURC]);
    expect((await agent.pay('1', withXlm('5'))).body.rule).toBe('asset');
    expect((await agent.pay('1', { payWith: { asset: 'USDC', max: '5' } })).body.rule).toBe('asset');
    expect((await agent.pay('5000000', withXlm('5', 'EURC'))).body.error.code).toBe('no_path');
    const contract = Asset.native().contractId(PASSPHRASES.sandbox);
    for (const fields of [
      withXlm('5', 'XLM'),
      withXlm('0', 'EURC'),
      { ...withXlm('5'), asset: undefined },
      { ...withXlm('5', 'EURC'), destination: contract },
      { createAccount: true, payWith: { asset: 'EURC', max: '5' } },
    ])
      expect((await agent.pay('1', fields)).body.code, JSON.stringify(fields)).toBe('invalid_intent');
  });

  test('the command and MCP pay so too, and the approver is shown the most that it may cost', async () => {
    const agent = await agentWith();
    const cli = commandsFor(purser.url)(agent.api);
    const { stdout } = await cli('pay', '2', 'alice', '--asset', 'USDC', '--pay-with', 'XLM', '--max', '9');
    expect(stdout).toMatch(/Paid with:? +at most 9.0000000 XLM\n.*Cost:? +8.0000000/);
    const mcp = await connectMcp(purser, agent);
    const pay = async (amount, max) =>
      (await mcp.callTool({ name: 'pay', arguments: { destination: 'alice', amount, ...withXlm(max) } }))
        .structuredContent;
    expect((await pay('3', '13')).payment).toMatchObject({
      status: 'confirmed',
      payWith: { cost: '12.0000000' },
    });
    expect((await pay('3', '14')).outcome).toBe('repeat');
    const { approvalId } = (await agent.pay('4', withXlm('85'))).body;
    const shown = await commandsFor(purser.url)(purser.owner)('approvals', 'show', approvalId);
    expect(shown.stdout).toContain('at most 85.0000000 XLM');
  });
});
