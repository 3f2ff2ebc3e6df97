import { Keypair, Operation, StrKey, TransactionBuilder, xdr } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { SANDBOX_PASSPHRASE } from '../../lib/sandbox/index.ts';
import { takeClock } from '../support/clock.ts';
import { contractsAs, registration, startRegistry } from '../support/contracts.ts';
import { caller, eventually } from '../support/http.ts';
import { WAIT } from '../support/purser.ts';
import { missingSoroban, scRecord } from '../support/soroban.ts';
import { muxed, XLM } from '../support/stellar.ts';

const WIDE = { maxTxAmount: '100000', dailySpendingLimit: '100000', approvalThreshold: '100000' };
const NARROW = { maxTxAmount: '10', dailySpendingLimit: '15', approvalThreshold: '100' };

describe.skipIf(missingSoroban())('an agent with an account contract', () => {
  let world;
  let purser;
  let clock;
  beforeAll(async () => {
    clock = takeClock();
    world = await startRegistry();
    purser = await world.start({ ANCHOR_SECONDS: '86400' });
  });
  afterAll(async () => {
    await purser.stop();
    await world.stop();
    clock.giveBack();
  });

  async function newAgent(fields = {}) {
    const [owner, alice, bob] = [0, 1, 2].map(() => world.others.account());
    const policy = {
      allowedTypes: ['payment', 'x402'],
      allowedDestinations: [alice.publicKey()],
      limits: { XLM: NARROW },
      haltAfterFailures: null,
      ...fields,
    };
    const { body } = await purser.owner.post('/v1/agents', { name: 'test', signer: 'contract', policy });
    const path = `/v1/agents/${body.id}`;
    const submit = async (intent, headers) =>
      (await caller(purser.url, body.apiKey).post(`${path}/intents`, intent, headers)).body;
    return {
      id: body.id,
      address: body.stellarAddress,
      path,
      owner,
      alice,
      bob,
      policy,
      submit,
      pay: (amount, to = alice.publicKey(), asset = 'XLM') =>
        submit({ type: 'payment', destination: to, asset, amount }, WAIT),
      withPurser: contractsAs(world.url, owner, { PURSER_URL: purser.url, PURSER_API_KEY: purser.owner.key }),
      alone: contractsAs(world.url, owner),
    };
  }

  async function deploy(agent, ...flags) {
    const deployed = await agent.withPurser('deploy', 'account', '-a', agent.id, '--yes', ...flags);
    expect(deployed.code, deployed.stderr).toBe(0);
    expect((await agent.alone('fund', deployed.json.contractId, '500', '--yes')).code).toBe(0);
    return deployed.json.contractId;
  }

  /** Deployed from a narrow policy, which is then opened wide. */
  async function wideOpen() {
    const agent = await newAgent();
    const account = await deploy(agent);
    const allowedDestinations = [agent.alice.publicKey(), agent.bob.publicKey()];
    await purser.owner.put(`${agent.path}/policy`, {
      ...agent.policy,
      allowedDestinations,
      limits: { XLM: WIDE },
    });
    return { ...agent, account, held: () => world.chain.balance(world.chain.xlm, account) };
  }

  const refused = (why) => ({
    status: 'failed',
    error: { code: 'account_contract_refused', message: expect.stringContaining(why) },
  });

  test('Bounded: with Purser’s policy opened wide, the contract still keeps its limits and payees', async () => {
    const agent = await wideOpen();
    expect(await agent.pay('10.0000001')).toMatchObject(refused('limit for one payment'));
    expect(await agent.pay('1', agent.bob.publicKey())).toMatchObject(refused('this payee'));
    expect(await agent.pay('10')).toMatchObject({ status: 'confirmed' });
    expect(await agent.pay('5.0000001')).toMatchObject(refused('daily limit'));
    expect(await agent.pay('5')).toMatchObject({ status: 'confirmed' });
    expect(await agent.held()).toBe(XLM(485));

    const { data } = (await purser.owner.get(`${agent.path}/balances`)).body;
    expect(data).toMatchObject([
      { asset: 'XLM', balance: '485.0000000', spendable: '485.0000000', heldBy: 'contract' },
      { asset: 'XLM', spendable: '0.0000000', heldBy: 'fee_account' },
    ]);
    expect((await agent.alone('show', agent.account)).json).toMatchObject({
      owner: agent.owner.publicKey(),
      key: agent.address,
      state: 'granted',
      assets: [{ asset: 'XLM', balance: '485.0000000', spentToday: '15.0000000', perDay: '15.0000000' }],
      payees: [agent.alice.publicKey()],
    });
    await registration(purser, agent, ({ state }) => state === 'registered');
  });

  test('Stoppable: it refuses after revocation and after expiry, and pays again after a grant', async () => {
    const agent = await wideOpen();
    const stranger = await contractsAs(world.url, agent.bob)('revoke', agent.account, '--yes');
    expect(stranger).toMatchObject({ code: 1, stderr: expect.stringContaining('The owner is') });
    expect((await agent.alone('revoke', agent.account, '--yes')).code).toBe(0);
    expect(await agent.pay('1')).toMatchObject(refused('revoked'));
    expect((await agent.alone('show', agent.account)).json.state).toBe('revoked');

    const flags = ['--key', agent.address, '--limit', 'XLM=2/3', '--payee', agent.bob.publicKey()];
    expect((await agent.alone('grant', agent.account, ...flags, '--yes')).json.state).toBe('granted');
    expect(await agent.pay('2', agent.bob.publicKey())).toMatchObject({ status: 'confirmed' });

    const soon = new Date(Date.now() + 15_000).toISOString();
    const granted = await agent.alone('grant', agent.account, '--expires', soon, '--yes');
    expect(granted.json).toMatchObject({
      payees: [agent.bob.publicKey()],
      assets: [{ perDay: '3.0000000' }],
    });
    clock.skip(15_000);
    await eventually(async () => (await agent.alone('show', agent.account)).json.state === 'expired');
    expect(await agent.pay('1', agent.bob.publicKey())).toMatchObject(refused('expired'));

    await agent.withPurser('grant', agent.account, '-a', agent.id, '--yes');
    expect(await agent.pay('100')).toMatchObject({ status: 'confirmed' });
    expect(await agent.held()).toBe(XLM(398));
  });

  test('x402 gets a header that pays within the contract’s limits, and none above them', async () => {
    const agent = await wideOpen();
    async function buy(price) {
      const offer = {
        scheme: 'exact',
        network: 'stellar:sandbox',
        amount: String(XLM(price)),
        asset: world.chain.xlm,
        payTo: agent.alice.publicKey(),
        maxTimeoutSeconds: 300,
        extra: { areFeesSponsored: true },
      };
      return agent.submit({ type: 'x402', paymentRequired: { x402Version: 2, accepts: [offer] } }, WAIT);
    }
    const over = await buy(11);
    expect(over.paymentHeader).toBeUndefined();
    expect(over.error).toMatchObject(refused('limit for one payment').error);

    const { id, paymentHeader } = await buy(10);
    const { payload } = JSON.parse(Buffer.from(paymentHeader, 'base64').toString());
    const [operation] = TransactionBuilder.fromXdr(payload.transaction, SANDBOX_PASSPHRASE).operations;
    await world.chain.send(agent.bob, Operation.invokeHostFunction(operation));
    await eventually(async () => (await purser.owner.get(`/v1/intents/${id}`)).body.status === 'confirmed');
    expect(await agent.held()).toBe(XLM(490));
    expect((await buy(6)).error).toMatchObject(refused('daily limit').error);
  });

  test('the permission follows the policy’s assets and payees, and issued assets pay too', async () => {
    const [usd, eur] = [world.others.issuer('USD'), world.others.issuer('EUR')];
    const [shop, blocked, exchange] = [0, 1, 2].map(() => world.others.account());
    const customer = muxed(shop.publicKey(), 7);
    const agent = await newAgent({
      allowedAssets: ['XLM', usd.asset, eur.asset],
      limits: { XLM: NARROW, [usd.asset]: NARROW, [eur.asset]: NARROW },
      allowedDestinations: [
        customer,
        muxed(blocked.publicKey(), 1),
        { address: exchange.publicKey(), memo: { type: 'id', value: '1' } },
      ],
      blockedDestinations: [blocked.publicKey()],
    });
    const account = await deploy(agent);
    await usd.trustedBy(shop);
    expect(
      (await contractsAs(world.url, usd.keypair)('fund', account, '40', '--asset', usd.asset, '--yes')).code,
    ).toBe(0);
    expect(await agent.pay('4', customer, usd.asset)).toMatchObject({ status: 'confirmed' });
    expect(world.sandbox.balance(shop.publicKey(), usd.asset)).toBe(XLM(4));
    const { json } = await agent.alone('show', account);
    expect(json.payees).toEqual([customer]);
    expect(json.assets).toHaveLength(3);
    expect(json.assets).toContainEqual(expect.objectContaining({ asset: usd.asset, balance: '36.0000000' }));
  });

  test('only an AgentAccount that grants this agent’s key is linked, and only once', async () => {
    const [agent, other] = await Promise.all([newAgent(), newAgent()]);
    const others = await deploy(other);
    const link = async (contractAddress, more) =>
      (await purser.owner.put(`${agent.path}/contract`, { contractAddress, ...more })).body;
    const permission = scRecord({
      key: StrKey.decodeEd25519PublicKey(agent.address),
      expires_at: xdr.ScVal.scvU64(2n ** 64n - 1n),
      tokens: xdr.ScVal.scvMap([]),
      payees: [],
    });
    const account = (owner) => world.chain.deploy(agent.owner, 'agent_account', owner, permission);
    const unfit = (why) => ({ status: 422, code: 'unfit_contract', detail: expect.stringContaining(why) });
    for (const address of [
      world.registry,
      world.chain.xlm,
      StrKey.encodeContract(Keypair.random().rawPublicKey()),
    ])
      expect(await link(address)).toMatchObject(unfit('is not an AgentAccount'));
    expect(await link(others)).toMatchObject(unfit('does not grant this agent’s key'));
    expect(await link(await account(agent.address))).toMatchObject(unfit('owned by the agent’s own key'));
    const fit = await account(agent.owner);
    expect(await link(fit, { wasmHash: '0'.repeat(64) })).toMatchObject(unfit('runs other code'));
    expect((await purser.owner.get(agent.path)).body.status).toBe('unfunded');

    expect((await agent.withPurser('link', fit, '-a', agent.id)).json).toMatchObject({
      status: 'active',
      contractAddress: fit,
    });
    expect(await link(fit)).toMatchObject({ contractAddress: fit });
    expect(await link(others)).toMatchObject({ status: 409, code: 'already_linked' });
    expect((await agent.withPurser('deploy', 'account', '-a', agent.id, '--yes')).stderr).toContain(
      `is ${fit}, for good`,
    );
    expect((await agent.alone('show', fit)).json.expiresAt).toBe('9999-12-31T23:59:59.000Z');
  });

  test('closing says where the money is, and works once the owner has withdrawn it', async () => {
    const agent = await wideOpen();
    await registration(purser, agent, ({ state }) => state === 'registered');
    await purser.owner.patch(agent.path, { status: 'deactivated' });
    await registration(
      purser,
      agent,
      ({ state, pendingIntentId }) => state === 'tombstoned' && !pendingIntentId,
    );
    const close = async () => (await purser.owner.post(`${agent.path}/close`, undefined, WAIT)).body;
    expect(await close()).toMatchObject({
      code: 'funds_in_contract',
      detail: expect.stringContaining('500.0000000 XLM'),
    });

    const before = world.sandbox.balance(agent.bob.publicKey());
    expect((await agent.alone('withdraw', agent.account, '501', '--yes')).stderr).toContain(
      'holds 500.0000000 XLM',
    );
    await agent.alone('withdraw', agent.account, '200', '--to', agent.bob.publicKey(), '--yes');
    expect(world.sandbox.balance(agent.bob.publicKey()) - before).toBe(XLM(200));
    expect((await agent.alone('withdraw', agent.account, 'all', '--yes')).json).toMatchObject({
      amount: '300.0000000',
      to: agent.owner.publicKey(),
    });
    expect(await close()).toMatchObject({ status: 'confirmed' });
  });

  test('an archived account still shows its funds, and pays again once it is restored', async () => {
    const agent = await wideOpen();
    await registration(
      purser,
      agent,
      ({ state, pendingIntentId }) => state === 'registered' && !pendingIntentId,
    );
    world.sandbox.skip(2_100_000);
    expect((await purser.owner.get(`${agent.path}/balances`)).body.data[0].balance).toBe('500.0000000');
    expect((await agent.pay('1')).error.code).toBe('resource_fee_too_high');
    expect((await agent.alone('restore', agent.account, '--yes')).code).toBe(0);
    expect(await agent.pay('1')).toMatchObject({ status: 'confirmed' });
  });
});
