import { Asset, Networks } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connectMcp } from '../support/mcp.ts';
import { missingPostgres, startPostgres } from '../support/postgres.ts';
import { createTestAgent, startPurser, WAIT } from '../support/purser.ts';
import { missingSoroban } from '../support/soroban.ts';
import { XLM } from '../support/stellar.ts';
import { paymentRequired, termsOf } from '../support/x402.ts';

const withoutPostgres = missingPostgres();
let postgres, purser;
beforeAll(async () => {
  postgres = withoutPostgres ? null : await startPostgres();
  purser = await startPurser({
    sandboxOptions: { passphrase: Networks.TESTNET },
    env: { DATABASE_URL: postgres?.url, STELLAR_NETWORK: 'testnet' },
  });
});
afterAll(async () => {
  await purser.stop();
  await postgres?.stop();
});

async function connect(policy) {
  const agent = await purser.agent(policy);
  const client = await connectMcp(purser, agent);
  async function call(name, args) {
    const { structuredContent, isError, content } = await client.callTool({ name, arguments: args });
    return { ...structuredContent, isError, text: content[0].text };
  }
  const pay = (amount, more) => call('pay', { destination: 'alice', asset: 'XLM', amount, ...more });
  return { agent, call, pay };
}

const newAddress = () => purser.others.account().publicKey();
const memo = (value) => ({ memo: { type: 'id', value } });
const paying = (address, more) => ({ allowedDestinations: [{ name: 'alice', address, ...more }] });

test('a check foresees a repeat, and a reference that this agent or another has taken', async () => {
  const address = newAddress();
  const { agent, call, pay } = await connect(paying(address));
  const sibling = await purser.agent(paying(address));
  const { id } = (await pay('9', { reference: 'foreseen' })).payment;
  const payment = { destination: 'alice', asset: 'XLM', amount: '9' };
  const check = async ({ api, path }, more) =>
    (await api.post(`${path}/intents/check`, { type: 'payment', ...payment, ...more })).body;
  for (const payer of [agent, sibling])
    expect((await check(payer, { amount: '8', reference: 'foreseen' })).wouldFail?.code).toBe(
      'duplicate_reference',
    );
  expect(await check(agent, {})).toMatchObject({ wouldFail: null, repeatOf: id });
  expect(await call('check_payment', payment)).toMatchObject({
    wouldFail: { code: 'duplicate_payment' },
    advice: expect.stringContaining(`payAgainAfter "${id}"`),
  });
  expect((await call('check_payment', { ...payment, payAgainAfter: id })).wouldFail).toBeNull();
});

describe('Once: the same payee, asset and amount', () => {
  test('is a repeat, whatever reference, memo or key the model invents', async () => {
    const { agent, pay } = await connect();
    const { id } = (await pay('9')).payment;
    for (const more of [
      { reference: 'retry-2' },
      memo('2'),
      { idempotencyKey: 'k', reference: 'retry-3', ...memo('3') },
      { payAgainAfter: 'int_invented' },
    ]) {
      const repeat = await pay('9', more);
      expect(repeat).toMatchObject({ outcome: 'repeat', payment: { id } });
      expect(repeat.advice).toContain(`payAgainAfter "${id}"`);
    }
    const body = { type: 'payment', destination: agent.payee, asset: 'XLM', amount: '9', reference: 'r' };
    expect((await agent.api.post(`${agent.path}/payments`, body)).body.outcome).toBe('repeat');
    expect(agent.received()).toBe(XLM(9));
  });

  test('is paid once more for each payment that is named, however that call is repeated', async () => {
    const { agent, pay } = await connect();
    const first = (await pay('9', { reference: 'A' })).payment;
    const raced = await Promise.all([1, 2, 3].map(() => pay('9', { payAgainAfter: first.id })));
    expect(raced.map(({ outcome }) => outcome).toSorted()).toEqual(['new', 'repeat', 'repeat']);
    expect(await pay('9', { reference: 'A' })).toMatchObject({
      outcome: 'repeat',
      payment: { id: first.id },
    });
    expect(agent.received()).toBe(XLM(18));
  });

  test('is not paid a third time when the named payment ends after the second', async () => {
    const { agent, pay } = await connect();
    const first = (await pay('60')).payment;
    const second = (await pay('60', { payAgainAfter: first.id })).payment;
    await purser.owner.post(`/v1/approvals/${(await agent.read(first.id)).approvalId}/reject`);
    expect(await pay('60', { payAgainAfter: first.id })).toMatchObject({
      outcome: 'repeat',
      payment: { id: second.id },
    });
  });

  test.each(['reference', 'idempotencyKey'])(
    'is not paid again under the named payment’s %s',
    async (field) => {
      const { agent, pay } = await connect();
      const { id } = (await pay('9', { [field]: 'A' })).payment;
      const again = await pay('9', { [field]: 'A', payAgainAfter: id });
      expect(again).toMatchObject({ outcome: 'conflict', isError: true });
      expect(again.advice).toContain('needs its own');
      expect(agent.received()).toBe(XLM(9));
    },
  );

  test('tells payees at one address apart only as the policy does', async () => {
    const address = newAddress();
    const { pay } = await connect({
      allowedDestinations: [
        { name: 'alice', address, ...memo('1') },
        { name: 'bob', address, ...memo('2') },
        { name: 'exchange', address },
      ],
    });
    const outcomes = [];
    for (const more of [
      {},
      { destination: address, ...memo('1') },
      { destination: address, ...memo('77') },
      { destination: 'bob' },
      { destination: 'exchange' },
      { destination: 'exchange', ...memo('78') },
      {},
    ])
      outcomes.push((await pay('9', more)).outcome);
    expect(outcomes).toEqual(['new', 'repeat', 'repeat', 'new', 'new', 'repeat', 'repeat']);
  });
});

test('a withdrawal is not a payment that a payment could repeat', async () => {
  const treasury = purser.treasury.publicKey();
  const agent = await purser.agent(paying(treasury));
  const before = purser.sandbox.balance(treasury);
  await purser.owner.post(`${agent.path}/withdrawals`, { asset: 'XLM', amount: '20' }, WAIT);
  const payment = { type: 'payment', destination: treasury, asset: 'XLM', amount: '20' };
  const { outcome, intent } = (await agent.api.post(`${agent.path}/payments`, payment)).body;
  expect([outcome, intent.intent.type]).toEqual(['new', 'payment']);
  await agent.reaches(intent.id, 'confirmed');
  expect(purser.sandbox.balance(treasury) - before).toBe(XLM(40));
});

describe('a reference', () => {
  const reference = 'INV-1001';

  test('that was used for another payee or amount is refused as that, and never called paid', async () => {
    const bob = newAddress();
    const allowedDestinations = [...paying(newAddress()).allowedDestinations, { name: 'bob', address: bob }];
    const { pay } = await connect({ allowedDestinations });
    await pay('5', { reference });
    await pay('5', { destination: 'bob' });
    const before = purser.sandbox.balance(bob);
    for (const [amount, destination, words] of [
      ['5', 'bob', 'reference was used for another payee'],
      ['6', 'alice', 'reference was used for another amount'],
    ]) {
      const refused = await pay(amount, { destination, reference });
      expect(refused).toMatchObject({ outcome: 'conflict', isError: true });
      expect(refused.advice).toContain(words);
      expect(refused.text).not.toContain('Paid.');
    }
    expect(purser.sandbox.balance(bob)).toBe(before);
  });

  test('Once: is paid to one payee by one of an owner’s agents, and the others see nothing of it', async () => {
    const address = newAddress();
    const first = await purser.agent(paying(address));
    const { agent: second, pay } = await connect(paying(address));
    const held = (await first.pay('60', { reference })).body;
    const refused = await second.pay('61', { reference });
    expect(refused.body).toMatchObject({ status: 409, code: 'duplicate_reference' });
    const byTool = await pay('60', { reference, ...memo('5') });
    expect([byTool.isError, byTool.text]).toEqual([true, expect.stringContaining('another agent')]);
    for (const hidden of [held.id, first.id, '60.0', 'awaiting'])
      expect(refused.text + byTool.text).not.toContain(hidden);

    const foreign = await createTestAgent({ ...purser, owner: purser.stranger }, paying(address));
    const elsewhere = await purser.agent();
    for (const other of [foreign, elsewhere])
      expect((await other.pay('1', { reference })).body.status).toBe('confirmed');
    await first.api.post(`/v1/intents/${held.id}/cancel`);
    expect((await second.pay('1', { reference })).body.status).toBe('confirmed');
  });

  test('is free for another payee whom a pinned memo tells apart at one address', async () => {
    const address = newAddress();
    const statuses = [];
    for (const value of ['1', '2', '1']) {
      const agent = await purser.agent(paying(address, memo(value)));
      statuses.push((await agent.submit('1', { reference })).status);
    }
    expect(statuses).toEqual([202, 202, 409]);
  });

  test.skipIf(withoutPostgres)('Once: goes to one of the agents that race for it', async () => {
    const address = newAddress();
    const agents = await Promise.all([1, 2, 3, 4].map(() => purser.agent(paying(address))));
    for (let round = 0; round < 15; round++) {
      const replies = await Promise.all(agents.map((agent) => agent.submit('1', { reference: `R${round}` })));
      expect(replies.map(({ status }) => status).toSorted()).toEqual([202, 409, 409, 409]);
    }
  });
});

describe.skipIf(missingSoroban())('pay_402', () => {
  const TOKEN = Asset.native().contractId(Networks.TESTNET);
  const buyer = async (address, policy?) => {
    const session = await connect({
      ...paying(address),
      allowedTypes: ['payment', 'x402'],
      haltAfterFailures: null,
      ...policy,
    });
    const header = paymentRequired(termsOf(TOKEN, address, XLM(1)));
    return {
      ...session,
      buy: (more) => session.call('pay_402', { paymentRequired: header, url: 'http://shop.test/a', ...more }),
    };
  };

  test('Once: remembers a purchase behind any number of other intents', async () => {
    // It waits for a person: a header would expire within seconds here, and may then be bought again.
    const { agent, buy } = await buyer(newAddress(), { limits: { XLM: { approvalThreshold: '1' } } });
    const { id } = (await buy({ waitSeconds: 0 })).payment;
    await Promise.all(Array.from({ length: 100 }, () => agent.submit('101')));
    expect(await buy({ buyAgainAfter: 'int_invented', waitSeconds: 0 })).toMatchObject({
      outcome: 'repeat',
      payment: { id },
    });
  });

  test('is no payment that `pay` could repeat, and no purchase of another agent’s', async () => {
    const address = newAddress();
    const [one, other] = [await buyer(address), await buyer(address)];
    const results = [await one.buy(), await one.pay('1'), await other.buy()];
    expect(results.map(({ outcome }) => outcome)).toEqual(['new', 'new', 'new']);
  });
});
