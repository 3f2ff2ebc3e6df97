import { Operation, scValToNative, Transaction, StrKey } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { unsignedCall } from '../../lib/stellar/soroban/transaction.ts';
import { fromScVal } from '../../lib/kinds/xdr/values.ts';
import { approve, startPurser, WAIT } from '../support/purser.ts';
import { missingSoroban, soroban } from '../support/soroban.ts';
import { muxed, XLM } from '../support/stellar.ts';

const address = (value) => ({ type: 'address', value });
const i128 = (value) => ({ type: 'i128', value: String(value) });
const u32 = (value) => ({ type: 'u32', value });

describe.skipIf(missingSoroban())('contract calls, on the real host', () => {
  let purser;
  let chain;
  let deployer;
  let counter;
  let refuser;

  beforeAll(async () => {
    purser = await startPurser({ closeMs: 100, env: { CHANNEL_ACCOUNTS: '2' } });
    chain = soroban(purser.ledgerUrl);
    deployer = purser.others.account();
    counter = await chain.deploy(deployer, 'counter');
  });
  afterAll(() => purser.stop());

  async function caller(allowed, policy = {}) {
    const allowedContracts = Object.entries(allowed).map(([contractId, functions]) => ({
      contractId,
      functions,
    }));
    const allowedTypes = ['payment', 'trustline', 'contract_call'];
    const agent = await purser.agent({ allowedTypes, allowedContracts, haltAfterFailures: null, ...policy });
    const call = (contractId, name, ...args) =>
      agent.api.post(
        `${agent.path}/intents`,
        { type: 'contract_call', contractId, function: name, args },
        WAIT,
      );
    return {
      ...agent,
      call,
      increment: (contractId) => call(contractId, 'increment', address(agent.address), u32(3)),
      transfer: (to, xlm, token = chain.xlm) =>
        call(token, 'transfer', address(agent.address), address(to), i128(XLM(xlm))),
      xlm: async () => (await agent.budget()).data[0],
    };
  }

  async function hiding(token, to, xlm, policy) {
    const contract = await chain.deploy(deployer, 'hidden_transfer', token, deployer, 1n);
    const agent = await caller({ [contract]: ['increment'] }, policy);
    const hide = (amount) =>
      chain.call(deployer, contract, 'set_transfer', token, to ?? agent.payee, XLM(amount));
    await hide(xlm);
    return { agent, contract, hide };
  }

  test('Deny by default: they are off, and then allowed by contract and function', async () => {
    const plain = await purser.agent();
    const intent = {
      type: 'contract_call',
      contractId: counter,
      function: 'count',
      args: [address(plain.address)],
    };
    expect((await plain.api.post(`${plain.path}/intents`, intent)).body.rule).toBe('type');

    const agent = await caller({ [counter]: ['increment'], [chain.xlm]: ['count'] });
    expect((await agent.call(counter, 'count', address(agent.address))).body.rule).toBe('contract');
    expect((await agent.transfer(agent.payee, 1)).body.rule).toBe('contract');
    const { body } = await agent.increment(counter);
    expect(body).toMatchObject({
      status: 'confirmed',
      intent: { authorises: [{ function: 'increment', calls: [] }] },
    });
    expect(await chain.read(counter, 'count', agent.address)).toBe(3);
    expect((await agent.budget()).fees).toMatchObject({ spent: body.fee, held: '0.0000000' });
    expect(purser.sandbox.balance(agent.address)).toBe(XLM(10_000) - XLM(Number(body.fee)));
  });

  test.each([
    ['a stranger', () => deployer.publicKey(), 1, 'destination'],
    ['too much', () => null, 101, 'max_amount'],
  ])('a harmless function that hides a transfer to %s is denied', async (_, to, xlm, rule) => {
    const { agent, contract } = await hiding(chain.xlm, to(), xlm);
    expect((await agent.increment(contract)).body).toMatchObject({ status: 403, rule });
    expect(purser.sandbox.balance(agent.address)).toBe(XLM(10_000));
  });

  test('a hidden transfer of an asset that the policy does not name is denied', async () => {
    const usdc = purser.others.issuer();
    const token = await chain.deployAsset(deployer, usdc.asset);
    const limits = { XLM: {}, [usdc.asset]: { maxTxAmount: 9, dailySpendingLimit: 9, approvalThreshold: 9 } };
    const { agent, contract } = await hiding(token, null, 2, { allowedAssets: ['XLM', usdc.asset], limits });
    await agent.api.post(`${agent.path}/intents`, { type: 'trustline', asset: usdc.asset }, WAIT);
    await usdc.trustedBy(agent.alice);
    await usdc.send(agent.address, '10');
    expect((await agent.increment(contract)).body.status).toBe('confirmed');
    expect((await agent.budget()).data.map(({ spent }) => spent)).toEqual(['0.0000000', '2.0000000']);

    await agent.setPolicy({ allowedAssets: ['XLM'] });
    expect((await agent.increment(contract)).body.rule).toBe('asset');
    expect(await chain.balance(token, agent.address)).toBe(XLM(8));
  });

  test('Approved: a hidden transfer is shown, held and paid as a payment would be', async () => {
    const { agent, contract } = await hiding(chain.xlm, null, 60);
    const { body } = await agent.increment(contract);
    expect(body.status).toBe('awaiting_approval');
    expect(await agent.xlm()).toMatchObject({ held: '60.0000000' });
    const approval = (await purser.owner.get(`/v1/approvals/${body.approvalId}`)).body;
    expect(approval.message).toContain(`Authorise: transfer 60.0000000 XLM to ${agent.payee}`);

    await approve(purser.owner, body);
    await agent.reaches(body.id, 'confirmed');
    expect(agent.received()).toBe(XLM(60));
    expect(await agent.xlm()).toMatchObject({ spent: '60.0000000', held: '0.0000000' });
  });

  test.each([99, 55])(
    'Approved: a tree that has come to move %d in place of 60 is not signed',
    async (xlm) => {
      const { agent, contract, hide } = await hiding(chain.xlm, null, 60);
      const { body } = await agent.increment(contract);
      await hide(xlm);
      await approve(purser.owner, body);
      expect(await agent.reaches(body.id, 'failed', 'confirmed')).toMatchObject({
        error: { code: 'authorisation_changed' },
        txHash: null,
      });
      expect(agent.received()).toBe(0n);
      expect(await agent.xlm()).toMatchObject({ spent: '0.0000000', held: '0.0000000' });
    },
  );

  test('Bounded: after 480 XLM of classic payments, a token transfer draws on the same 500', async () => {
    const agent = await caller({ [chain.xlm]: ['transfer'] });
    await Promise.all(Array.from({ length: 12 }, () => agent.pay('40')));
    expect((await agent.transfer(agent.payee, 21)).body.rule).toBe('daily_limit');
    // At once, so that channels carry some.
    const replies = await Promise.all([5, 5, 5, 5].map((xlm) => agent.transfer(agent.payee, xlm)));
    expect(replies.map(({ body }) => body.status)).toEqual(Array(4).fill('confirmed'));
    expect(agent.received()).toBe(XLM(500));
    expect((await agent.pay('0.0000001')).body.rule).toBe('daily_limit');
  });

  test('an allowance is spent when it is granted, and an unlimited one is denied', async () => {
    const agent = await caller({ [chain.xlm]: ['approve'] });
    const until = u32((await chain.server.getLatestLedger()).sequence + 5000);
    const allow = (spender, stroops) =>
      agent.call(chain.xlm, 'approve', address(agent.address), address(spender), i128(stroops), until);
    expect((await allow(agent.payee, 2n ** 127n - 1n)).body.rule).toBe('max_amount');
    expect((await allow(deployer.publicKey(), 1n)).body.rule).toBe('destination');
    expect((await allow(agent.payee, XLM(30))).body.status).toBe('confirmed');
    expect(await agent.xlm()).toMatchObject({ spent: '30.0000000' });

    await agent.setPolicy({ allowedDestinations: [] });
    expect((await allow(agent.payee, 0n)).body.status).toBe('confirmed');
    expect(await chain.read(chain.xlm, 'allowance', agent.address, agent.payee)).toBe(0n);
  });

  test('a transfer obeys the blocklist through an M… address, and a required memo', async () => {
    const exchange = purser.others.account();
    await purser.others.run(exchange, Operation.manageData({ name: 'config.memo_required', value: '1' }));
    const [blocked, customer] = [deployer.publicKey(), muxed(exchange.publicKey(), 7)];
    const agent = await caller(
      { [chain.xlm]: ['transfer'] },
      {
        allowedDestinations: [muxed(blocked, 1), exchange.publicKey(), customer],
        blockedDestinations: [blocked],
      },
    );
    expect((await agent.transfer(muxed(blocked, 1), 1)).body.rule).toBe('destination');
    expect((await agent.transfer(exchange.publicKey(), 1)).body.error.code).toBe('memo_required');
    expect((await agent.transfer(customer, 1)).body.status).toBe('confirmed');
  });

  test('an allowance can be taken back from a blocked spender', async () => {
    const spender = deployer.publicKey();
    const agent = await caller({ [chain.xlm]: ['approve'] }, { blockedDestinations: [spender] });
    const { body } = await agent.call(
      chain.xlm,
      'approve',
      address(agent.address),
      address(spender),
      i128(0),
      u32(0),
    );
    expect(body.status).toBe('confirmed');
  });

  test('Simulated: a call that fails, or needs another’s signature, is not signed and costs nothing', async () => {
    const agent = await caller({ [counter]: ['increment'] });
    expect((await agent.call(counter, 'increment', u32(1))).body.error.code).toBe('contract_failed');
    const forAlice = await agent.call(counter, 'increment', address(agent.payee), u32(1));
    expect(forAlice.body.error.code).toBe('needs_other_signature');
    expect(purser.sandbox.balance(agent.address)).toBe(XLM(10_000));
  });

  test('Bounded: the resource fee counts against the fee limit', async () => {
    const agent = await caller({ [counter]: ['increment'] }, { dailyFeeLimit: '0.0001' });
    expect((await agent.increment(counter)).body).toMatchObject({
      status: 'denied',
      decision: { rule: 'fee_limit' },
    });
  });

  test('a payment to a C… address arrives, and takes no memo', async () => {
    const agent = await purser.agent({ allowedDestinations: [{ address: counter, name: 'alice' }] });
    expect((await agent.pay('2.5')).body.status).toBe('confirmed');
    expect(await chain.balance(chain.xlm, counter)).toBe(XLM(2.5));
    const { body } = await agent.pay('1', { memo: { type: 'id', value: '1' } });
    expect(body).toMatchObject({ status: 400, detail: expect.stringMatching(/^memo: /) });
  });

  test.each([
    ['XDR', ['AAAAAwAAAAE=']],
    ['an untyped number', [5]],
    ['a u32 out of range', [u32(2 ** 32)]],
    ['a negative u128', [{ type: 'u128', value: '-1' }]],
    ['an exponent', [i128('1e3')]],
    ['half a byte', [{ type: 'bytes', value: 'abc' }]],
    ['a NUL', [{ type: 'string', value: 'a\0' }]],
    ['too much', Array(1000).fill(i128(1))],
    ['too many bytes', Array(3).fill({ type: 'string', value: '€'.repeat(4000) })],
  ])('%s as an argument is refused', async (_, args) => {
    const agent = await (refuser ??= caller({ [counter]: ['increment'] }));
    const { body } = await agent.call(counter, 'increment', ...args);
    expect(body).toMatchObject({ status: 400, detail: expect.stringMatching(/^args/) });
  });

  test('arguments that are nested without end are refused', async () => {
    const agent = await (refuser ??= caller({ [counter]: ['increment'] }));
    const arg = '{"type":"vec","value":['.repeat(600) + ']}'.repeat(600);
    const intent = `{"type":"contract_call","contractId":"${counter}","function":"increment","args":[${arg}]}`;
    const { body } = await agent.api.post(`${agent.path}/intents`, intent);
    expect(body).toMatchObject({ status: 400, detail: expect.stringMatching(/nested/) });
  });

  test('every type of value reaches the host, and comes back from it as it was given', async () => {
    const agent = await caller({ [counter]: ['increment'] });
    const integers = [32, 64, 128, 256].flatMap((bits) => [
      { type: `u${bits}`, value: String(2n ** BigInt(bits) - 1n) },
      { type: `i${bits}`, value: String(-(2n ** BigInt(bits - 1))) },
      { type: `i${bits}`, value: '-1' },
    ]);
    const values = [
      ...integers,
      ...['timepoint', 'duration'].map((type) => ({ type, value: String(2n ** 64n - 1n) })),
      ...[agent.address, counter, muxed(agent.payee, 7)].map(address),
      ...['symbol', 'string', 'bytes'].map((type) => ({ type, value: '' })),
      { type: 'void' },
      { type: 'bool', value: false },
      { type: 'symbol', value: 'a'.repeat(32) },
      { type: 'string', value: '\ufeffé 🙂 \\x41 "\n' },
      { type: 'bytes', value: '00ff' },
      { type: 'vec', value: [] },
      {
        type: 'map',
        value: [{ key: { type: 'symbol', value: 'seed' }, value: { type: 'vec', value: [u32('5')] } }],
      },
    ];
    // The host converts the arguments, and reports the call with them, before the contract can refuse them.
    const call = { contractId: counter, function: 'increment', args: values };
    const transaction = new Transaction(unsignedCall(call, agent.address, []), 'none');
    const { events } = await chain.server.simulateTransaction(transaction);
    const { data } = events
      .map(({ event }) => event.body.v0)
      .find(({ topics }) => scValToNative(topics[0]) === 'fn_call');
    expect(fromScVal(data).value).toEqual(values);

    const { body } = await agent.call(counter, 'increment', ...values);
    expect(body).toMatchObject({ intent: { args: values }, error: { code: 'contract_failed' } });
  });

  test('a map whose keys are out of order fails at once', async () => {
    const agent = await (refuser ??= caller({ [counter]: ['increment'] }));
    const map = { type: 'map', value: [2, 1].map((key) => ({ key: u32(key), value: u32(0) })) };
    expect((await agent.call(counter, 'increment', map, u32(1))).body.error.code).toBe('contract_failed');
  });
});

test('without an RPC server, whatever needs a contract is refused, and names the setting', async () => {
  const purser = await startPurser({ env: { STELLAR_RPC_URL: '' } });
  onTestFinished(() => purser.stop());
  const agent = await purser.agent();
  const contractId = StrKey.encodeContract(Buffer.alloc(32));
  const call = { type: 'contract_call', contractId, function: 'count' };
  for (const reply of [
    agent.submit('1', { destination: contractId }),
    agent.api.post(`${agent.path}/intents`, call),
  ]) {
    const detail = expect.stringContaining('STELLAR_RPC_URL');
    expect((await reply).body).toMatchObject({ status: 503, code: 'not_configured', detail });
  }
});
