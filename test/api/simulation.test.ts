import { Keypair, Operation } from '@stellar/stellar-sdk/base';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { eventually } from '../support/http.ts';
import { startPurser } from '../support/purser.ts';
import { muxed, XLM } from '../support/stellar.ts';

const WIDE = { maxTxAmount: '20000', dailySpendingLimit: '50000', approvalThreshold: '20000' };
const allowing = (...assets) => ({
  allowedAssets: ['XLM', ...assets],
  limits: Object.fromEntries(['XLM', ...assets].map((asset) => [asset, WIDE])),
});
const trust = (agent, asset, limit) =>
  agent.api.post(`${agent.path}/intents`, { type: 'trustline', asset, limit }, { prefer: 'wait=25' });

let purser;

beforeAll(async () => {
  purser = await startPurser({ faults: true, env: { SWEEP_SECONDS: '2', MAX_ATTEMPTS: '3' } });
});
afterEach(() => purser.proxy.intercept(null));
afterAll(() => purser.stop());

/** Pays, and expects a failure that cost nothing and was never sent to the signer. */
async function expectUnsigned(agent, code, amount, extra) {
  const balance = purser.sandbox.balance(agent.address);
  const { body } = await agent.pay(amount, extra);
  expect(body).toMatchObject({
    status: 'failed',
    error: { code },
    simulation: { ok: false },
    txHash: null,
    fee: null,
  });
  const { data } = (await purser.owner.get(`${agent.path}/activity`)).body;
  expect(data.filter(({ intentId }) => intentId === body.id).map(({ status }) => status)).toEqual([
    'failed',
    'queued',
  ]);
  expect(purser.sandbox.balance(agent.address)).toBe(balance);
  for (const { held } of (await agent.budget()).data) expect(held).toBe('0.0000000');
  return body;
}

describe('Simulated', () => {
  test('with 10 XLM and two trustlines, 8.5 fails and names the 2 XLM reserve', async () => {
    const assets = [purser.others.issuer('USDC').asset, purser.others.issuer('LONGCODE').asset];
    const agent = await purser.agent(allowing(...assets));
    await agent.pay('9989.99997');
    expect(purser.sandbox.balance(agent.address)).toBe(XLM(10));

    const { error } = await expectUnsigned(agent, 'insufficient_balance', '8.5');
    expect(error.message).toMatch(/\b2 XLM is the account’s reserve/);
    await expectUnsigned(agent, 'insufficient_balance', '8');
    expect((await agent.pay('7.99')).body.status).toBe('confirmed');
  });

  test('a missing destination, a missing trustline and a full one each have their own code', async () => {
    const usdc = purser.others.issuer();
    const { asset } = usdc;
    const agent = await purser.agent(allowing(asset));
    const nobody = Keypair.random().publicKey();
    await agent.setPolicy({ allowedDestinations: [...agent.policy.allowedDestinations, nobody] });
    await trust(agent, asset);
    await usdc.send(agent.address, '20');

    await expectUnsigned(agent, 'destination_not_found', '5', { destination: nobody });
    await expectUnsigned(agent, 'destination_no_trustline', '5', { asset });
    await usdc.trustedBy(agent.alice, '5');
    await expectUnsigned(agent, 'destination_line_full', '5.0000001', { asset });
    expect((await agent.pay('5', { asset })).body.status).toBe('confirmed');
    expect(purser.sandbox.balance(agent.payee, asset)).toBe(XLM(5));
    expect((await agent.budget()).data.map(({ spent }) => spent)).toEqual(['0.0000000', '5.0000000']);
  });

  test('an issued asset needs the agent’s own trustline and balance, and an empty line can be removed', async () => {
    const usdc = purser.others.issuer();
    const { asset } = usdc;
    const agent = await purser.agent(allowing(asset));
    await usdc.trustedBy(agent.alice);
    await trust(agent, asset, '0');
    await expectUnsigned(agent, 'no_trustline', '1', { asset });
    await trust(agent, asset);
    await usdc.send(agent.address, '1');
    await expectUnsigned(agent, 'insufficient_balance', '1.0000001', { asset });
    expect((await trust(agent, asset, '0')).body.error.code).toBe('trustline_not_empty');
    await agent.pay('1', { asset });
    expect((await trust(agent, asset, '0')).body.status).toBe('confirmed');
    expect(purser.sandbox.balance(agent.address, asset)).toBeNull();
  });

  test('a destination that requires a memo is not satisfied by the intent hash', async () => {
    const agent = await purser.agent();
    const customer = muxed(agent.payee, 9);
    await agent.setPolicy({ allowedDestinations: [...agent.policy.allowedDestinations, customer] });
    await purser.others.run(agent.alice, Operation.manageData({ name: 'config.memo_required', value: '1' }));
    await expectUnsigned(agent, 'memo_required', '1');
    expect((await agent.pay('1', { memo: { type: 'id', value: '9' } })).body.status).toBe('confirmed');
    expect((await agent.pay('1', { destination: customer })).body.status).toBe('confirmed');
  });

  test('createAccount creates an account with at least its reserve, and pays one that exists', async () => {
    const destination = Keypair.random().publicKey();
    const agent = await purser.agent({ allowedDestinations: [destination] });
    const extra = { destination, createAccount: true };
    await expectUnsigned(agent, 'below_reserve', '0.9999999', extra);
    expect((await agent.pay('1', extra)).body.simulation.warnings).toMatchObject([
      { code: 'creates_account' },
    ]);
    await agent.pay('2', extra);
    expect(purser.sandbox.balance(destination)).toBe(XLM(3));
  });

  test('nobody is asked to approve what cannot succeed', async () => {
    const destination = Keypair.random().publicKey();
    const agent = await purser.agent({ allowedDestinations: [destination] });
    expect(
      (await expectUnsigned(agent, 'destination_not_found', '60', { destination })).approvalId,
    ).toBeNull();
  });

  test('of two payments that the balance covers only singly, one is paid and the other costs no fee', async () => {
    const agent = await purser.agent(allowing());
    const both = await Promise.all([agent.pay('6000'), agent.pay('6000')]);
    expect(both.map(({ body }) => body.error?.code ?? body.status).toSorted()).toEqual([
      'confirmed',
      'insufficient_balance',
    ]);
    expect(purser.sandbox.balance(agent.address)).toBe(XLM(4000) - 100n);
  });
});

describe('Truthful', () => {
  test('a payment that fails on the ledger releases its hold, and its fee is counted', async () => {
    const agent = await purser.agent();
    const merge = Operation.accountMerge({ destination: purser.others.account().publicKey() });
    let merged;
    purser.proxy.intercept(async ({ kind, forward }) => {
      if (kind === 'submit') await (merged ??= purser.others.run(agent.alice, merge));
      return forward();
    });
    const { body } = await agent.pay('10');
    expect(body).toMatchObject({ status: 'failed', error: { code: 'op_no_destination' }, fee: '0.0000100' });
    expect(await agent.budget()).toMatchObject({
      data: [{ spent: '0.0000000', held: '0.0000000' }],
      fees: { spent: '0.0000100', held: '0.0000000' },
    });
  });

  test('Once: a payment whose replies are lost, and whose look-ups lag, is confirmed and paid once', async () => {
    const agent = await purser.agent();
    let blind = 8;
    purser.proxy.intercept(async ({ kind, forward }) => {
      if (kind === 'find' && blind-- > 0)
        return Response.json(
          { type: 'https://stellar.org/horizon-errors/not_found', status: 404 },
          { status: 404 },
        );
      const reply = await forward();
      return kind === 'submit' ? new Response('', { status: 504 }) : reply;
    });
    expect((await agent.pay('10')).body.status).toBe('confirmed');
    expect(agent.received()).toBe(XLM(10));
  });

  test('an unreachable ledger makes a dead letter that keeps its hold, until it is retried or cancelled', async () => {
    const agent = await purser.agent();
    purser.proxy.intercept(({ kind, forward }) =>
      kind === 'account' ? new Response('', { status: 503 }) : forward(),
    );
    const [kept, dropped] = (await Promise.all([agent.submit('10'), agent.submit('20')])).map(
      ({ body }) => body.id,
    );
    for (const id of [kept, dropped])
      expect((await agent.reaches(id, 'dead_letter', 'failed')).error.code).toBe('retries_exhausted');
    const listed = async () => (await purser.operator.get('/v1/dead-letters')).body.data.map(({ id }) => id);
    expect((await listed()).toSorted()).toEqual([kept, dropped].toSorted());
    expect((await agent.budget()).data[0].held).toBe('30.0000000');

    purser.proxy.intercept(null);
    expect((await purser.operator.post(`/v1/intents/${dropped}/cancel`)).body.status).toBe('cancelled');
    const retry = (id) => purser.operator.post(`/v1/intents/${id}/retry`);
    const retries = await Promise.all([retry(kept), retry(kept), retry(dropped)]);
    expect(retries.map(({ status }) => String(status)).toSorted()).toEqual(['200', '409', '409']);
    await eventually(async () => (await agent.budget()).data[0].held === '0.0000000', 'the holds to end');
    expect([agent.received(), await listed()]).toEqual([XLM(10), []]);
  });
});
