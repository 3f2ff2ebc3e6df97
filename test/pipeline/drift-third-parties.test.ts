import { Asset, Keypair, Operation, TransactionBuilder, xdr } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { SANDBOX_PASSPHRASE } from '../../lib/sandbox/index.ts';
import { bearerEntry, sourceEntry } from '../../lib/kinds/xdr/authorisation.ts';
import { toHostFunction } from '../../lib/kinds/xdr/values.ts';
import { agentWithKey, eventsOf, runSponsored, settledStatement } from '../support/books.ts';
import { startPurser, WAIT } from '../support/purser.ts';
import { missingSoroban, scRecord, scVal, soroban } from '../support/soroban.ts';
import { sdkAsset, XLM } from '../support/stellar.ts';

const PATIENT = { timeout: 20_000 };
const REVOCABLE_WITH_CLAWBACK = 10;
const LIMITS = { maxTxAmount: '10', dailySpendingLimit: '100', approvalThreshold: '100' };

describe.each(['horizon', 'rpc'])('What others do to an account, on %s', (ledger) => {
  let purser, chain;
  beforeAll(async () => {
    purser = await startPurser({
      ledger,
      faults: true,
      closeMs: 100,
      env: { SWEEP_SECONDS: '0.5' },
      sandboxOptions: { retentionLedgers: 2000 },
    });
    purser.services.webhooks.allowPrivateTargets = true;
    chain = soroban(purser.ledgerUrl);
  });
  afterAll(() => purser.stop());

  const statusOf = async (agent) => (await purser.owner.get(agent.path)).body.status;
  const drifts = (agent) => eventsOf(purser, agent, 'agent.drift');

  /** A statement judges all that it has read before it answers. */
  async function linesOf(agent, asset = 'XLM') {
    const { data, warnings } = await settledStatement(purser, agent);
    expect(warnings.map(({ code }) => code)).not.toContain('gap');
    return data.find((part) => part.asset === asset).lines;
  }

  async function expectNoAlarm(agent) {
    await settledStatement(purser, agent);
    expect(await drifts(agent)).toEqual([]);
    expect(await statusOf(agent)).toBe('active');
  }

  async function revocable() {
    const usd = purser.others.issuer('USD');
    await purser.others.run(usd.keypair, Operation.setOptions({ setFlags: REVOCABLE_WITH_CLAWBACK }));
    const policy = {
      allowedTypes: ['payment', 'trustline'],
      allowedAssets: ['XLM', usd.asset],
      limits: { XLM: LIMITS, [usd.asset]: LIMITS },
    };
    const clawback = (from, amount) =>
      purser.others.run(usd.keypair, Operation.clawback({ asset: sdkAsset(usd.asset), from, amount }));
    return { ...usd, issuer: usd.keypair.publicKey(), policy, clawback };
  }

  async function holderOf(usd) {
    const agent = await purser.agent(usd.policy);
    const trust = { type: 'trustline', asset: usd.asset };
    expect((await agent.api.post(`${agent.path}/intents`, trust, WAIT)).body.status).toBe('confirmed');
    await usd.send(agent.address, '50');
    return agent;
  }

  async function walletAgent(key, policy) {
    return purser.agent(policy, { signer: 'wallet', stellarAddress: key.publicKey() });
  }

  test('an issuer’s clawback is a line and an event, and pauses nobody', async () => {
    const usd = await revocable();
    const agent = await holderOf(usd);
    const hook = await purser.owner.post('/v1/webhooks', {
      url: `${purser.ledgerUrl}/hook`,
      events: ['agent.clawback', 'agent.drift', 'agent.halted'],
    });
    onTestFinished(() => purser.owner.delete(`/v1/webhooks/${hook.body.id}`));
    await usd.clawback(agent.address, '20');
    const { hash } = purser.sandbox.transactions().at(-1);
    expect((await linesOf(agent, usd.asset)).at(-1)).toMatchObject({
      kind: 'clawback',
      amount: '-20.0000000',
      balance: '30.0000000',
      counterparty: usd.issuer,
      txHash: hash,
    });
    await expectNoAlarm(agent);
    expect(await eventsOf(purser, agent, 'agent.clawback')).toMatchObject([
      { txHash: hash, details: { losses: [{ asset: usd.asset, amount: '20.0000000' }] } },
    ]);
    expect((await purser.owner.get(`/v1/webhooks/${hook.body.id}/deliveries`)).body.data).toMatchObject([
      { event: 'agent.clawback' },
    ]);
  });

  test.skipIf(missingSoroban())('so is one through the asset’s contract, by any admin', async () => {
    const usd = await revocable();
    const agent = await holderOf(usd);
    const token = await chain.deployAsset(usd.keypair, usd.asset);
    await chain.call(usd.keypair, token, 'clawback', agent.address, XLM(1));
    // As the admin, a contract needs no auth entry, so nothing in the envelope says "clawback" for sure.
    const permission = scRecord({
      expires_at: xdr.ScVal.scvU64(2n ** 40n),
      key: xdr.ScVal.scvBytes(Keypair.random().rawPublicKey()),
      payees: [],
      tokens: xdr.ScVal.scvMap([]),
    });
    const admin = await chain.deploy(usd.keypair, 'agent_account', usd.keypair, permission);
    await chain.call(usd.keypair, token, 'set_admin', admin);
    const args = scVal([agent.address, XLM(2)]);
    await chain.call(usd.keypair, admin, 'execute', token, xdr.ScVal.scvSymbol('clawback'), args);
    expect((await linesOf(agent, usd.asset)).slice(1)).toMatchObject([
      { kind: 'clawback', amount: '-1.0000000', counterparty: usd.issuer },
      { kind: 'clawback', amount: '-2.0000000', balance: '47.0000000' },
    ]);
    await expectNoAlarm(agent);
    expect(await eventsOf(purser, agent, 'agent.clawback')).toHaveLength(2);
  });

  test.skipIf(missingSoroban())('a spender cannot raise the alarm with a needless auth entry', async () => {
    const allowedContracts = [{ contractId: chain.xlm, functions: ['approve'] }];
    const agent = await purser.agent({ allowedTypes: ['contract_call'], allowedContracts });
    const [self, spender] = [agent.address, agent.payee].map((value) => ({ type: 'address', value }));
    const amount = (units) => ({ type: 'i128', value: String(XLM(units)) });
    const until = { type: 'u32', value: (await chain.server.getLatestLedger()).sequence + 5000 };
    const approve = { contractId: chain.xlm, function: 'approve', args: [self, spender, amount(5), until] };
    const approved = await agent.api.post(
      `${agent.path}/intents`,
      { type: 'contract_call', ...approve },
      WAIT,
    );
    expect(approved.body.status).toBe('confirmed');
    const args = [spender, self, spender, amount(3)];
    const take = { contractId: chain.xlm, function: 'transfer_from', args, calls: [] };
    const auth = [
      sourceEntry(take),
      bearerEntry(take, { payer: agent.address, nonce: 1n, expiresAtLedger: 0 }),
    ];
    await chain.send(agent.alice, Operation.invokeHostFunction({ func: toHostFunction(take), auth }));
    expect((await linesOf(agent)).at(-1)).toMatchObject({ kind: 'allowance', amount: '-3.0000000' });
    await expectNoAlarm(agent);
  });

  /** The sandbox has no offers, so the server is made to tell of a clawback as of a stranger's offer. */
  async function takeOffer(usd, address) {
    const asOffer = (text) => {
      const sent = TransactionBuilder.fromXdr(text, SANDBOX_PASSPHRASE);
      if (sent.operations[0].type !== 'clawback') return text;
      const offer = { selling: Asset.native(), buying: sdkAsset(usd.asset), amount: '1', price: '1' };
      return TransactionBuilder.cloneFrom(sent)
        .clearOperations()
        .addOperation(Operation.manageSellOffer(offer))
        .build()
        .toXdr();
    };
    purser.proxy.intercept(async (request) => {
      const reply = await request.forward();
      if (request.kind !== 'history') return reply;
      const rewrite = (name, value) => (/^envelope_?xdr$/i.test(name) ? asOffer(value) : value);
      return Response.json(JSON.parse(await reply.text(), rewrite));
    });
    onTestFinished(() => purser.proxy.intercept(null));
    await usd.clawback(address, '4');
  }

  test('an offer that a wallet had open may be taken', async () => {
    const [usd, key] = [await revocable(), purser.others.account()];
    await usd.trustedBy(key);
    await usd.send(key.publicKey(), '50');
    const agent = await walletAgent(key, usd.policy);
    await settledStatement(purser, agent);
    await takeOffer(usd, agent.address);
    expect(await linesOf(agent, usd.asset)).toMatchObject([{ kind: 'trade', amount: '-4.0000000' }]);
    await expectNoAlarm(agent);
  });

  test('an offer on an account whose key Purser made is drift', async () => {
    const usd = await revocable();
    const agent = await holderOf(usd);
    await settledStatement(purser, agent);
    await takeOffer(usd, agent.address);
    expect((await linesOf(agent, usd.asset)).at(-1).kind).toBe('unexplained');
    await expect.poll(() => statusOf(agent), PATIENT).toBe('paused');
  });

  const thief = Keypair.random().publicKey();
  const addThief = Operation.setOptions({ signer: { ed25519PublicKey: thief, weight: 1 } });

  test.each([
    ['a new signer', addThief, () => ({ [thief]: 1 })],
    ['a threshold', Operation.setOptions({ highThreshold: 1 }), () => ({ high: 1 })],
    ['the master key’s weight', Operation.setOptions({ masterWeight: 0 }), (own) => ({ [own]: 0 })],
    ['any other signature', Operation.manageData({ name: 'a', value: 'b' }), () => ({})],
  ])('%s is drift, though another account paid the fee', async (_, operation, weights) => {
    const { agent, key } = await agentWithKey(purser);
    const before = purser.sandbox.balance(agent.address);
    await runSponsored(purser, key, operation);
    expect(purser.sandbox.balance(agent.address)).toBe(before);
    await settledStatement(purser, agent);
    await expect.poll(() => statusOf(agent), { timeout: 5000 }).toBe('paused');
    const [{ details }, ...more] = await drifts(agent);
    expect([details.losses, details.weights, more]).toEqual([[], weights(agent.address), []]);
  });

  test('a wallet’s signers from before are no drift, and a new one is', async () => {
    const key = purser.others.account();
    const signer = { ed25519PublicKey: Keypair.random().publicKey(), weight: 1 };
    await purser.others.run(key, Operation.setOptions({ signer }));
    const agent = await walletAgent(key);
    await expectNoAlarm(agent);
    await runSponsored(purser, key, addThief);
    await settledStatement(purser, agent);
    await expect
      .poll(() => drifts(agent), { timeout: 5000 })
      .toMatchObject([{ error: { message: expect.stringContaining('signers or thresholds') } }]);
  });

  test('a signer that was added during a gap in the history is drift', async () => {
    const { agent, key } = await agentWithKey(purser);
    await settledStatement(purser, agent);
    purser.proxy.intercept((request) => (request.kind === 'history' ? 'drop' : request.forward()));
    await runSponsored(purser, key, addThief);
    purser.sandbox.skip(2100);
    purser.proxy.intercept(null);
    await settledStatement(purser, agent);
    await expect
      .poll(() => drifts(agent), PATIENT)
      .toMatchObject([{ txHash: null, details: { weights: { [thief]: 1 } } }]);
  });
});
