import { Operation } from '@stellar/stellar-sdk/base';
import { sql } from 'drizzle-orm';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { formatAmount } from '../../lib/core/amount.ts';
import { bearerEntry, payloadOf } from '../../lib/kinds/xdr/authorisation.ts';
import { SANDBOX_PASSPHRASE } from '../../lib/sandbox/index.ts';
import { toHostFunction } from '../../lib/kinds/xdr/values.ts';
import { command, commandsFor } from '../cli/terminal.ts';
import { buy, eventsOf, settle, settledStatement } from '../support/books.ts';
import { contractsAs } from '../support/contracts.ts';
import { caller, eventually } from '../support/http.ts';
import { keyOf } from '../support/ledger-checks.ts';
import { startPurser, WAIT } from '../support/purser.ts';
import { callOperation, missingSoroban, soroban } from '../support/soroban.ts';
import { muxed, XLM } from '../support/stellar.ts';

const LIMITS = { maxTxAmount: '10', dailySpendingLimit: '100', approvalThreshold: '100' };

describe.skipIf(missingSoroban()).each(['horizon', 'rpc'])('An account contract’s books, on %s', (ledger) => {
  let purser, chain, asOwner;
  beforeAll(async () => {
    const env = { TX_TIMEOUT_SECONDS: '10' };
    purser = await startPurser({
      ledger,
      faults: true,
      closeMs: 150,
      env,
      sandboxOptions: { retentionLedgers: 20_000 },
    });
    chain = soroban(purser.ledgerUrl);
    asOwner = { PURSER_URL: purser.url, PURSER_API_KEY: purser.owner.key };
  });
  afterAll(() => purser.stop());

  /** Linked, and given 500 XLM by its owner. */
  async function contractAgent(assets = []) {
    const [owner, alice] = [purser.others.account(), purser.others.account()];
    const payee = alice.publicKey();
    const allowedAssets = ['XLM', ...assets];
    const policy = {
      allowedTypes: ['payment', 'x402'],
      allowedDestinations: [{ address: payee, name: 'alice' }, muxed(payee, 7)],
      allowedAssets,
      limits: Object.fromEntries(allowedAssets.map((asset) => [asset, LIMITS])),
    };
    const { body } = await purser.owner.post('/v1/agents', { name: 'test', signer: 'contract', policy });
    const contracts = contractsAs(purser.ledgerUrl, owner, asOwner);
    const deployed = await contracts('deploy', 'account', '-a', body.id, '--yes');
    expect(deployed.code, deployed.stderr).toBe(0);
    const account = deployed.json.contractId;
    await chain.call(owner, chain.xlm, 'transfer', owner, account, XLM(500));
    const [path, api] = [`/v1/agents/${body.id}`, caller(purser.url, body.apiKey)];
    const status = async () => (await purser.owner.get(path)).body.status;
    const becomes = (wanted) =>
      eventually(async () => (await status()) === wanted, `the agent to be ${wanted}`);
    await becomes('active');
    return {
      id: body.id,
      address: body.stellarAddress,
      path,
      api,
      owner,
      alice,
      payee,
      account,
      status,
      becomes,
      read: async (id) => (await purser.owner.get(`/v1/intents/${id}`)).body,
      pay: async (amount, destination = payee) =>
        (await api.post(`${path}/intents`, { type: 'payment', destination, asset: 'XLM', amount }, WAIT))
          .body,
    };
  }

  const heldBy = ({ data }, holder, asset = 'XLM') =>
    data.find((part) => part.heldBy === holder && part.asset === asset);
  const drifts = (agent) => eventsOf(purser, agent, 'agent.drift');
  const recorded = (agent, event, count = 1) =>
    eventually(async () => {
      const records = await eventsOf(purser, agent, event);
      return records.length >= count && records;
    }, event);

  /** What a thief does who has the agent's key: an auth entry, in a transaction of somebody else's. */
  async function stealByEntry(agent, amount) {
    const key = await keyOf(purser, agent);
    const parties = [agent.account, agent.payee].map((value) => ({ type: 'address', value }));
    const args = [...parties, { type: 'i128', value: String(amount) }];
    const call = { contractId: chain.xlm, function: 'transfer', args, calls: [] };
    const expiresAtLedger = (await chain.server.getLatestLedger()).sequence + 500;
    const terms = { payer: agent.account, nonce: amount, expiresAtLedger };
    const signature = key.sign(payloadOf(bearerEntry(call, terms), expiresAtLedger, SANDBOX_PASSPHRASE));
    const auth = [bearerEntry(call, terms, { publicKey: agent.address, signature })];
    await chain.send(agent.alice, Operation.invokeHostFunction({ func: toHostFunction(call), auth }));
  }

  test('deposits, payments, x402, withdrawals and clawbacks add up to the ledger, with no alarm', async () => {
    const [usd, junk] = [purser.others.issuer('USD'), purser.others.issuer('JUNK')];
    await purser.others.run(usd.keypair, Operation.setOptions({ setFlags: 10 }));
    const [token, junkToken] = await Promise.all(
      [usd, junk].map(({ keypair, asset }) => chain.deployAsset(keypair, asset)),
    );
    const agent = await contractAgent([usd.asset]);
    const { owner, account, payee } = agent;
    const [paid, toCustomer] = [await agent.pay('3'), await agent.pay('1', muxed(payee, 7))];
    const bought = (await buy(agent, chain, '20000000')).body;
    await settle(agent, chain, bought.id);
    await chain.call(owner, account, 'withdraw', chain.xlm, owner, XLM(100));
    await chain.call(usd.keypair, token, 'mint', account, XLM(9));
    await chain.call(usd.keypair, token, 'clawback', account, XLM(4));
    await chain.call(junk.keypair, junkToken, 'mint', account, XLM(9));

    const statement = await settledStatement(purser, agent);
    expect(statement.warnings).toMatchObject([{ code: 'ends_early' }]);
    expect(statement.data.map((part) => [part.heldBy, part.asset, part.closing])).toEqual([
      ['fee_account', 'XLM', formatAmount(purser.sandbox.balance(agent.address))],
      ['contract', 'XLM', formatAmount(await chain.balance(chain.xlm, account))],
      ['contract', usd.asset, '5.0000000'],
    ]);
    expect(heldBy(statement, 'contract')).toMatchObject({
      opening: '0.0000000',
      lines: [
        { kind: 'deposit', amount: '500.0000000', counterparty: owner.publicKey() },
        { kind: 'payment', amount: '-3.0000000', counterparty: payee, payee: 'alice', intentId: paid.id },
        { kind: 'payment', counterparty: muxed(payee, 7), payee: null, intentId: toCustomer.id },
        { kind: 'payment', amount: '-2.0000000', payee: 'alice', intentId: bought.id },
        {
          kind: 'withdrawal',
          amount: '-100.0000000',
          counterparty: owner.publicKey(),
          balance: '394.0000000',
        },
      ],
    });
    expect(heldBy(statement, 'contract', usd.asset).lines).toMatchObject([
      { kind: 'deposit', amount: '9.0000000' },
      { kind: 'clawback', amount: '-4.0000000' },
    ]);
    expect(await recorded(agent, 'agent.clawback')).toHaveLength(1);
    expect(await drifts(agent)).toEqual([]);
    expect(await agent.status()).toBe('active');

    const run = (...flags) => command(['statement', '-a', agent.id, ...flags], { env: asOwner });
    expect((await run()).stdout).toContain('XLM, in the account contract');
    expect((await run('--csv')).stdout).toMatch(/,"closing",,,"394\.0000000",.*,"contract",,\r\n/);
  });

  test('what the agent’s key moves without an intent is drift, by either way', async () => {
    const agent = await contractAgent();
    await stealByEntry(agent, XLM(2));
    await agent.becomes('paused');
    const key = await keyOf(purser, agent);
    const pay = callOperation(agent.account, 'pay', chain.xlm, agent.payee, XLM(3));
    await chain.send(agent.alice, pay, { signers: [key] });
    expect(heldBy(await settledStatement(purser, agent), 'contract').lines.slice(1)).toMatchObject([
      { kind: 'unexplained', amount: '-2.0000000' },
      { kind: 'unexplained', amount: '-3.0000000' },
    ]);
    expect(await recorded(agent, 'agent.drift', 2)).toMatchObject(
      ['3.0000000', '2.0000000'].map((amount) => ({
        details: { address: agent.account, losses: [{ amount, counterparty: agent.payee }] },
      })),
    );
  });

  test('a contract that was linked by an earlier release is followed from now', async () => {
    const agent = await contractAgent();
    await purser.services.db.sql.execute(
      sql`with gone as (delete from movements where agent_id = ${agent.id} and account = 'contract')
        delete from history_cursors where agent_id = ${agent.id} and account = 'contract'`,
    );
    await settledStatement(purser, agent);
    await agent.pay('3');
    const statement = await settledStatement(purser, agent);
    expect(statement.warnings.map(({ code }) => code)).toContain('starts_late');
    expect(heldBy(statement, 'contract')).toMatchObject({ opening: '500.0000000', closing: '497.0000000' });
    expect(await drifts(agent)).toEqual([]);
  });

  test('its history proves an x402 payment unsettled once the chain has forgotten nonces', async () => {
    const agent = await contractAgent();
    const { id } = (await buy(agent, chain, '20000000')).body;
    await eventually(async () => (await agent.read(id)).paymentHeader, 'the header');
    purser.sandbox.skip(18_000);
    await eventually(async () => (await agent.read(id)).status === 'expired', 'it to expire');
  });

  // The proxy stands before RPC only there.
  if (ledger === 'rpc')
    test('in a gap, only what left beyond our own payments is drift', async () => {
      const [robbed, honest] = [await contractAgent(), await contractAgent()];
      for (const agent of [robbed, honest]) await settledStatement(purser, agent);
      purser.proxy.intercept((request) => (request.kind === 'history' ? 'drop' : request.forward()));
      await stealByEntry(robbed, XLM(2));
      expect((await honest.pay('3')).status).toBe('confirmed');
      purser.sandbox.skip(21_000);
      purser.proxy.intercept(null);
      await robbed.becomes('paused');
      const { lines } = heldBy(await settledStatement(purser, honest), 'contract');
      expect(lines.at(-1)).toMatchObject({ kind: 'gap', amount: '-3.0000000' });
      expect(await drifts(honest)).toEqual([]);
    });

  if (ledger === 'rpc')
    test('a reconciliation counts what left the contract, and no new signer', async () => {
      const agent = await contractAgent();
      const key = await keyOf(purser, agent);
      await purser.operator.put('/v1/hold', { engaged: true });
      await stealByEntry(agent, XLM(2));
      await chain.call(key, agent.account, 'pay', chain.xlm, agent.payee, XLM(3));
      await purser.others.run(
        key,
        Operation.setOptions({ signer: { ed25519PublicKey: agent.payee, weight: 1 } }),
      );
      let cursor;
      await eventually(
        async () => {
          const { body } = await purser.operator.post('/v1/reconcile', { cursor });
          return (cursor = body.nextCursor) === null;
        },
        'the reconciliation',
        60_000,
      );
      await purser.operator.put('/v1/hold', { engaged: false });
      expect((await purser.owner.get(`${agent.path}/budget`)).body.data).toMatchObject([
        { spent: '5.0000000' },
      ]);
      expect(await drifts(agent)).toMatchObject([{ details: { weights: { [agent.payee]: 1 } } }]);
    });

  // Last: every account's history has a gap from here on.
  test('Once: an x402 payment that nobody watched until its history was gone waits for a person', async () => {
    const agent = await contractAgent();
    await settledStatement(purser, agent);
    const { id } = (await buy(agent, chain, '20000000')).body;
    await eventually(async () => (await agent.read(id)).paymentHeader);
    await purser.services.db.sql.execute(sql`update attempts set look_at = now() + interval '1 hour'`);
    await settle(agent, chain, id);
    const received = purser.sandbox.balance(agent.payee);
    purser.sandbox.skip(21_000);
    await purser.services.db.sql.execute(sql`update attempts set look_at = null`);

    const { error } = await eventually(async () => {
      const intent = await agent.read(id);
      return intent.status !== 'submitted' && intent;
    });
    expect(error?.code).toBe('unproven');
    expect((await agent.api.post(`/v1/intents/${id}/cancel`)).status).toBe(409);
    if (ledger === 'rpc') {
      const other = await purser.agent();
      await purser.operator.put('/v1/hold', { engaged: true });
      const hurry = setInterval(() => purser.sandbox.skip(10), 400);
      const reconciled = await commandsFor(purser.url)(purser.operator)('reconcile', '--json');
      clearInterval(hurry);
      expect(reconciled.json.slice(-2)).toMatchObject([
        { agentId: agent.id, parked: 1, waitingFor: null },
        { agentId: other.id, waitingFor: null },
      ]);
      await purser.operator.put('/v1/hold', { engaged: false });
      expect((await other.pay('1')).body.status).toBe('confirmed');
    }
    const matched = await purser.owner.post(`/v1/intents/${id}/match`, { txHash: 'a'.repeat(64) });
    expect(matched.body.status).toBe('confirmed');
    expect((await agent.api.get(`${agent.path}/budget`)).body.data).toMatchObject([{ held: '0.0000000' }]);
    expect(purser.sandbox.balance(agent.payee)).toBe(received);
  }, 120_000);
});
