import { Asset, Keypair, Networks, Operation } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { namedAssets, PRACTICE_ISSUER } from '../../lib/core/asset.ts';
import { practiceKey, practiceOn } from '../../lib/hosts/dev/practice.ts';
import { readAmountCeilings } from '../../lib/hosts/settings/signer.ts';
import { resolvedIntentSchema } from '../../lib/kinds/schema.ts';
import { commandsFor, saved } from '../cli/terminal.ts';
import { eventually } from '../support/http.ts';
import { startPurser, WAIT } from '../support/purser.ts';
import { sdkAsset, XLM } from '../support/stellar.ts';

const [USDC, EURC] = [`USDC:${PRACTICE_ISSUER}`, `EURC:${PRACTICE_ISSUER}`];
const LIMITS = { maxTxAmount: '50', dailySpendingLimit: '100', approvalThreshold: '25' };
const shop = Keypair.random();
const payees = [{ address: shop.publicKey(), name: 'alice' }];

let purser, cli;
const allowing = (...assets) => ({
  limits: Object.fromEntries(assets.map((asset) => [asset, LIMITS])),
  allowedDestinations: payees,
});
const holds = (agent, asset) => purser.sandbox.balance(agent.address, asset) !== null;

beforeAll(async () => {
  purser = await startPurser({ env: { SWEEP_SECONDS: '0.2', SIGNER_MAX_AMOUNTS: 'XLM=100,USDC=40' } });
  cli = commandsFor(purser.url);
  const { ledger, runtime } = purser.services;
  await practiceOn(ledger, `${purser.ledgerUrl}/friendbot`, runtime).open(shop);
});
afterAll(() => purser.stop());

describe('names', () => {
  test('USDC is the asset whose contract x402 sellers name, on each public network', () => {
    const contractOn = (network) => new Asset(...namedAssets(network).USDC.split(':')).contractId(network);
    expect(contractOn(Networks.PUBLIC)).toBe('CCW67TSZV3SSS2HXMBQ5JFGCKJNXKZM7UQUWUZPUTHXSTZLEO7SJMI75');
    expect(contractOn(Networks.TESTNET)).toBe('CBIELTK6YBZJU5UP2WWQEUCYKLPU6AUNZ2BQ4WWFEIE3USCIHMXQDAMA');
    expect(practiceKey('issuer').publicKey()).toBe(PRACTICE_ISSUER);
  });

  test.each([
    ['pubnet', Networks.PUBLIC],
    ['testnet', Networks.TESTNET],
  ])('a setting names the EURC of %s', (name, network) => {
    const { maxAmounts } = readAmountCeilings({ STELLAR_NETWORK: name, SIGNER_MAX_AMOUNTS: 'eurc=1' });
    expect([...maxAmounts.keys()].map((asset) => sdkAsset(asset).toString())).toEqual([
      namedAssets(network).EURC,
    ]);
  });

  test('what is stored, approved and signed has the issuer', async () => {
    const agent = await purser.agent(allowing('USDC', 'eurc'));
    expect((await purser.owner.get(`${agent.path}/policy`)).body.allowedAssets).toEqual([USDC, EURC]);
    await cli(purser.owner)('faucet', '--agent', agent.id);
    const { body } = await agent.pay('30', { asset: 'USDC' });
    expect(body).toMatchObject({ status: 'awaiting_approval', intent: { asset: USDC } });
    expect((await cli(await agent.approver())('approvals', 'show', body.approvalId)).stdout).toContain(USDC);
    expect(resolvedIntentSchema.safeParse({ ...body.intent, asset: 'USDC' }).success).toBe(false);
  });

  test('a name and its long form are one asset, and another issuer’s USDC is not it', async () => {
    const other = purser.others.issuer('USDC').asset;
    const agent = await purser.agent(allowing(other));
    expect((await agent.pay('1', { asset: 'USDC' })).body.rule).toBe('asset');
    expect((await agent.setPolicy(allowing('USDC', USDC))).body.detail).toContain('is given twice');
  });
});

describe('an agent with one asset', () => {
  test('pays in it by one command, once it has been handed some', async () => {
    const owner = cli(purser.owner);
    const file = await saved(JSON.stringify(allowing('USDC')));
    const { json } = await owner('agents', 'create', 'Scout One', '--policy', file, '--json');
    expect((await owner('faucet', '20', '--agent', 'scout one')).code).toBe(0);
    expect((await cli({ key: json.apiKey })('pay', '12.5', 'alice', '--agent', 'Scout One')).code).toBe(0);
    expect(purser.sandbox.balance(json.stellarAddress, USDC)).toBe(XLM(7.5));
    expect(await owner('faucet', '--agent', 'Scout One', '--asset', 'EURC')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('cannot hold EURC'),
    });
  });

  test('need not name it; its schedules and repeats keep it when the policy changes', async () => {
    const agent = await purser.agent(allowing('USDC'));
    await purser.owner.post('/v1/faucet', { agentIds: [agent.id] });
    const pay = (key) => agent.pay('1', { asset: undefined }, { 'idempotency-key': key });
    const first = (await pay('a')).body;
    expect(first).toMatchObject({ status: 'confirmed', intent: { asset: USDC } });
    const intent = { type: 'payment', destination: 'alice', amount: '1' };
    const schedule = await agent.api.post(`${agent.path}/schedules`, { cron: '0 0 1 1 *', intent });
    expect(schedule.body.intent.asset).toBe(USDC);

    await agent.setPolicy(allowing('XLM', 'USDC'));
    expect((await pay('a')).body.id).toBe(first.id);
    expect((await pay('b')).body).toMatchObject({ status: 400, detail: expect.stringMatching(/^asset: /) });
  });
});

describe('trustlines', () => {
  test('come with the agent and with each asset that it gains, and one that it removes stays off', async () => {
    const absent = `GONE:${Keypair.random().publicKey()}`;
    const agent = await purser.agent(allowing('USDC', absent));
    expect([holds(agent, USDC), holds(agent, EURC)]).toEqual([true, false]);
    await agent.api.post(`${agent.path}/intents`, { type: 'trustline', asset: 'USDC', limit: '0' }, WAIT);
    await agent.setPolicy({ ...allowing('USDC', absent, 'EURC'), allowedTypes: ['payment'] });
    await eventually(() => holds(agent, EURC), 'the trustline');
    expect(holds(agent, USDC)).toBe(false);
  });

  test('wait for the XLM that they need, and fail nothing meanwhile', async () => {
    const limits = { maxTxAmount: '10000', dailySpendingLimit: '10000', approvalThreshold: '10000' };
    const agent = await purser.agent({ limits: { XLM: limits } });
    await purser.owner.post(`${agent.path}/withdrawals`, { asset: 'XLM', amount: '9998.8' }, WAIT);
    await agent.setPolicy(allowing('USDC'));
    await eventually(() => purser.logs.some((line) => line.includes('low_reserve')), 'a try');
    const deposit = Operation.payment({ destination: agent.address, asset: Asset.native(), amount: '1' });
    await purser.others.run(agent.alice, deposit);
    await eventually(() => holds(agent, USDC), 'the trustline');
    expect((await purser.owner.get(`${agent.path}/intents?status=failed`)).body.data).toEqual([]);
  });
});

describe('an agent’s name', () => {
  test('serves in arguments and options, for each role, and never guesses', async () => {
    const owner = cli(purser.owner);
    const [first, second] = await Promise.all([1, 2].map(() => purser.agent({}, { name: 'twin' })));
    expect(await owner('agents', 'pause', 'twin')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(second.id),
    });
    expect((await cli(await first.approver())('agents', 'pause', 'twin', '--json')).json.id).toBe(first.id);
    expect((await cli(purser.stranger)('agents', 'show', 'twin')).stderr).toContain('no such agent');
    await owner('agents', 'deactivate', first.id, '--yes');
    const key = await owner('keys', 'create', 'dan', '--role', 'approver', '--agent', 'TWIN', '--json');
    expect(key.json.agentIds).toEqual([second.id]);
  });
});
