import {
  Account,
  Address,
  authorizeEntry,
  Keypair,
  Operation,
  Transaction,
  TransactionBuilder,
  xdr,
} from '@stellar/stellar-sdk/base';
import { Challenge, Credential, Receipt } from 'mppx';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createClient } from '../../lib/client/index.ts';
import { SANDBOX_PASSPHRASE } from '../../lib/sandbox/index.ts';
import { settledStatement } from '../support/books.ts';
import { commandsFor } from '../cli/terminal.ts';
import { takeClock } from '../support/clock.ts';
import { connectMcp } from '../support/mcp.ts';
import { approve, startPurser, WAIT } from '../support/purser.ts';
import { startSandboxSeller } from '../support/sandbox-seller.ts';
import { callOperation, missingSoroban, soroban } from '../support/soroban.ts';
import { XLM } from '../support/stellar.ts';

describe.skipIf(missingSoroban())('the Machine Payments Protocol', () => {
  let purser, clock;
  beforeAll(async () => {
    clock = takeClock();
    purser = await startPurser({ closeMs: 150, env: { SWEEP_SECONDS: '0.3' } });
  });
  afterAll(() => purser.stop().then(clock.giveBack));

  async function shopping(policy = {}, price = 0.5) {
    const agent = await purser.agent({ allowedTypes: ['payment', 'x402', 'mpp'], ...policy });
    const seller = await startSandboxSeller(
      purser.ledgerUrl,
      purser.others.account(),
      agent.payee,
      XLM(price),
    );
    onTestFinished(() => seller.stop());
    const client = createClient({ url: purser.url, apiKey: agent.api.key });
    const ask = async (path = '/mpp') => (await fetch(seller.url + path)).headers.get('www-authenticate');
    const submit = (challenge, more) =>
      agent.api.post(`${agent.path}/intents`, { type: 'mpp', challenge, ...more }, WAIT);
    const redeem = (authorization, path = '/mpp') => fetch(seller.url + path, { headers: { authorization } });
    return { agent, seller, client, buy: client.payingFetch(agent.id), ask, submit, redeem };
  }

  function altered(header, { request, ...params }) {
    const challenge = Challenge.deserialize(header);
    return Challenge.serialize({ ...challenge, ...params, request: { ...challenge.request, ...request } });
  }

  test.each(['/mpp', '/mpp-own-fee'])(
    'Once: %s is paid once, and is in the budget and the statement',
    async (path) => {
      const { agent, seller, buy, redeem } = await shopping();
      const response = await buy(seller.url + path);
      expect([response.status, await response.text()]).toEqual([200, 'the report']);
      const { id, paymentHeader } = response.payment;
      expect(Credential.deserialize(paymentHeader).source).toBe(`did:pkh:stellar:sandbox:${agent.address}`);
      expect((await redeem(paymentHeader, path)).status).toBe(402);

      const paid = await agent.reaches(id, 'confirmed');
      expect([agent.received(), paid.paymentHeader, Number(paid.fee) > 0]).toEqual([
        XLM(0.5),
        undefined,
        path !== '/mpp',
      ]);
      expect((await agent.budget()).data[0]).toMatchObject({ spent: '0.5000000', held: '0.0000000' });
      const { lines } = (await settledStatement(purser, agent)).data[0];
      const txHash = Receipt.fromResponse(response).reference;
      expect(lines.at(-1)).toMatchObject({ kind: 'payment', amount: '-0.5000000', intentId: id, txHash });
    },
  );

  test('payingFetch takes the protocol that the agent may use, and holds the seller to its first quote', async () => {
    const { agent, seller, buy } = await shopping({ allowedTypes: ['mpp'] });
    expect((await buy(seller.url)).payment.intent.type).toBe('mpp');
    expect((await agent.api.get(`${agent.path}/intents?status=denied`)).body.data).toEqual([]);
    const quoted = seller.price;
    seller.price = { ...quoted, amount: String(XLM(0.6)) };
    await expect(buy(seller.url)).rejects.toMatchObject({ rule: 'max_amount' });
    seller.price = { ...quoted, asset: Address.contract(Buffer.alloc(32, 1)).toString() };
    await expect(buy(seller.url)).rejects.toMatchObject({ name: 'X402Error', code: 'asset_changed' });
    expect(agent.received()).toBe(XLM(0.5));
  });

  test('the command buys, within its --max', async () => {
    const { agent, seller } = await shopping();
    const buy = (max) => commandsFor(purser.url)(agent.api)('buy', `${seller.url}/mpp`, '--max', max);
    expect((await buy('0.4')).code).toBe(3);
    expect(await buy('0.5')).toMatchObject({ code: 0, stdout: 'the report' });
    expect(agent.received()).toBe(XLM(0.5));
  });

  test('Once: a seller that takes the money and answers 402 again gets no second payment, in either protocol', async () => {
    const { agent, seller, client, ask, redeem } = await shopping();
    async function greedy(input, init) {
      await fetch(input, init);
      return fetch(`${seller.url}/mpp`);
    }
    const response = await client.payingFetch(agent.id, { fetch: greedy })(`${seller.url}/mpp`);
    expect([response.status, agent.received()]).toEqual([402, XLM(0.5)]);

    const mcp = await connectMcp(purser, agent);
    const pay402 = async (input) =>
      (await mcp.callTool({ name: 'pay_402', arguments: { url: 'http://shop.test/a', ...input } }))
        .structuredContent;
    const first = await pay402({ challenge: await ask() });
    expect(first.advice).toContain('its Authorization header');
    expect((await redeem(first.payment.paymentHeader)).status).toBe(200);
    const paymentRequired = (await fetch(seller.url)).headers.get('payment-required');
    const disguised = altered(await ask(), { realm: 'other', request: { amount: '7', description: 'more' } });
    for (const again of [{ challenge: await ask() }, { challenge: disguised }, { paymentRequired }])
      expect(await pay402(again)).toMatchObject({ outcome: 'repeat', payment: { id: first.payment.id } });
    // With no URL, the seller alone would say what is being bought.
    expect((await mcp.callTool({ name: 'pay_402', arguments: { paymentRequired } })).isError).toBe(true);
    expect(agent.received()).toBe(XLM(1));
    const more = await pay402({ paymentRequired, challenge: await ask(), buyAgainAfter: first.payment.id });
    expect(more).toMatchObject({ outcome: 'new', payment: { type: 'x402' } });
    expect(
      (await mcp.callTool({ name: 'pay_402', arguments: { challenge: 'Basic realm="x"' } })).isError,
    ).toBe(true);
  });

  test('a challenge is found among others, and one that cannot be paid is refused with its cause', async () => {
    const { ask, submit, redeem } = await shopping();
    const header = await ask();
    const details = (more) =>
      altered(header, { request: { methodDetails: { network: 'stellar:sandbox', ...more } } });
    for (const [challenge, cause] of [
      ['Bearer realm="Payment id=1"', 'offers no "stellar" charge'],
      [details({ network: 'stellar:pubnet' }), 'on stellar:sandbox'],
      [altered(header, { intent: 'channel' }), 'offers no'],
      [`${header}, request="e30"`, 'offers no'],
      [details({ credentialTypes: ['signedHash'] }), 'credentialTypes'],
      [altered(header, { header: 'Cookie' }), 'header'],
      [altered(header, { expires: '2020-01-01T00:00:00Z' }), 'has expired'],
      [altered(header, { request: { amount: '0.5' } }), 'amount'],
      [altered(header, { request: { recipient: 'alice' } }), 'recipient'],
      [altered(header, { request: { description: Keypair.random().secret() } }), 'looks like a key'],
      [altered(header, { opaque: 'x'.repeat(7000) }), 'at most'],
    ]) {
      const { status, body } = await submit(challenge);
      expect([status, body.detail]).toEqual([400, expect.stringContaining(cause)]);
    }
    const redirected = await submit(altered(header, { header: 'payment-authorization' }));
    expect(redirected.body.intent.header).toBe('Payment-Authorization');
    const { body } = await submit(
      `Basic realm="a, \\"b\\"", ${altered(header, { method: 'tempo' })}, ${header}, Bearer`,
    );
    expect((await redeem(body.paymentHeader)).status).toBe(200);
  });

  test('the seller refuses each credential that the specification does', async () => {
    const { agent, seller, ask, submit, redeem } = await shopping();
    const chain = soroban(purser.ledgerUrl);
    const later = new Date(Date.now() + 86_400_000).toISOString();
    /** What Purser signs for other terms, under the seller's real challenge. */
    async function refusal(changes, edit = (transaction) => transaction) {
      const header = await ask();
      const { payload } = Credential.deserialize((await submit(altered(header, changes))).body.paymentHeader);
      return refusalOf(header, { ...payload, transaction: edit(payload.transaction) });
    }
    async function refusalOf(header, payload, path) {
      const response = await redeem(
        Credential.serialize({ challenge: Challenge.deserialize(header), payload }),
        path,
      );
      return response.ok ? 'accepted' : (await response.json()).detail;
    }
    const wire = (edit) => (transaction) => {
      const envelope = xdr.TransactionEnvelope.fromXdr(transaction, 'base64').toXdrObject();
      edit(envelope.v1.tx, envelope.v1.tx.operations[0].body.invokeHostFunctionOp);
      return xdr.TransactionEnvelope.fromXdrObject(envelope).toXdr('base64');
    };
    expect(await refusal({ request: { amount: '1' } })).toContain('another amount');
    expect(
      await refusal(
        {},
        wire((tx) => tx.operations.push(tx.operations[0])),
      ),
    ).toContain('one contract call');
    expect(
      await refusal(
        {},
        wire((tx) => tx.sourceAccount.ed25519.fill(1)),
      ),
    ).toContain('all-zeros');
    expect(
      await refusal(
        {},
        wire((_, { auth }) => (auth[0].credentials.address.nonce += 1n)),
      ),
    ).toContain('simulation');

    const buyer = purser.others.account();
    const transfer = (to) => callOperation(chain.xlm, 'transfer', buyer, to, XLM(0.5));
    const pull = (transaction) => ({ type: 'transaction', transaction: transaction.toXdr() });
    const ownFee = async (payload) => refusalOf(await ask('/mpp-own-fee'), payload, '/mpp-own-fee');
    const endless = await chain.prepare(buyer, transfer(agent.payee));
    expect(await ownFee(pull(endless))).toContain('outlives');
    expect(await ownFee(pull(await chain.prepare(buyer, transfer(agent.address))))).toContain(
      'another recipient',
    );
    const elsewhere = TransactionBuilder.cloneFrom(endless, { networkPassphrase: 'another' }).build();
    elsewhere.sign(buyer);
    expect(await ownFee(pull(elsewhere))).toContain('this network');
    const [{ func, auth: recorded }] = endless.operations;
    const signedUntil = (await chain.server.getLatestLedger()).sequence + 1000;
    const credentials = xdr.SorobanCredentials.sorobanCredentialsAddress(
      new xdr.SorobanAddressCredentials({
        address: new Address(buyer.publicKey()).toScAddress(),
        nonce: 1n,
        signatureExpirationLedger: 0,
        signature: xdr.ScVal.scvVoid(),
      }),
    );
    const unsigned = new xdr.SorobanAuthorizationEntry({
      credentials,
      rootInvocation: recorded[0].rootInvocation,
    });
    const auth = [await authorizeEntry(unsigned, buyer, signedUntil, SANDBOX_PASSPHRASE)];
    const longLived = new TransactionBuilder(new Account(Address.account(Buffer.alloc(32)).toString(), '0'), {
      fee: '100',
      networkPassphrase: SANDBOX_PASSPHRASE,
    })
      .addOperation(Operation.invokeHostFunction({ func, auth }))
      .setTimeout(0)
      .build();
    expect(await refusalOf(await ask(), pull(longLived))).toContain('outlives');
    expect(await refusalOf(altered(await ask(), { expires: later }), pull(longLived))).toContain(
      'not issued',
    );
    expect(agent.received()).toBe(0n);

    const pushed = {
      type: 'hash',
      hash: (await chain.submit(await chain.prepare(buyer, transfer(seller.price.payTo)))).txHash,
    };
    expect(await refusalOf(await ask(), pushed)).toContain('pays the fee');
    expect([await ownFee(pushed), await ownFee(pushed)]).toEqual([
      'accepted',
      expect.stringContaining('already'),
    ]);
  });

  test('nothing that is signed outlives its challenge, Purser never submits it, and it ends unpaid', async () => {
    const limits = { XLM: { maxTxAmount: '9', dailySpendingLimit: '9', approvalThreshold: '5' } };
    const { agent, ask, submit } = await shopping({ limits });
    const expires = new Date(Date.now() + 25_000).toISOString();
    const signed = async (path, request) =>
      (await submit(altered(await ask(path), { expires, request }))).body;
    const [entry, envelope] = [await signed('/mpp'), await signed('/mpp-own-fee')];
    const late = await signed('/mpp', { amount: String(XLM(6)) });
    const transactionOf = ({ paymentHeader }) =>
      new Transaction(Credential.deserialize(paymentHeader).payload.transaction, SANDBOX_PASSPHRASE);
    const { signatureExpirationLedger } = transactionOf(entry).operations[0].auth[0].credentials.value;
    expect(signatureExpirationLedger - entry.simulation.ledger).toBeLessThanOrEqual(5);
    expect(Number(transactionOf(envelope).timeBounds.maxTime)).toBe(Math.floor(Date.parse(expires) / 1000));
    expect((await agent.reaches(entry.id, 'expired')).error.code).toBe('not_settled');

    clock.skip(30_000);
    expect((await agent.reaches(envelope.id, 'expired', 'confirmed', 'failed')).error?.code).toBe(
      'not_settled',
    );
    await approve(await agent.approver(), late);
    expect((await agent.reaches(late.id, 'failed')).error.code).toBe('offer_expired');
    expect([agent.received(), (await agent.budget()).data[0].held]).toEqual([0n, '0.0000000']);
    expect((await agent.pay('1')).body.status).toBe('confirmed');
  });
});
