import { setTimeout as sleep } from 'node:timers/promises';
import { Keypair, Networks, Transaction } from '@stellar/stellar-sdk/base';
import { decodePaymentSignatureHeader } from '@x402/core/http';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { eventually } from '../support/http.ts';
import { approve, startPurser, WAIT } from '../support/purser.ts';
import { missingSoroban, soroban } from '../support/soroban.ts';
import { muxed, XLM } from '../support/stellar.ts';
import { facilitatorOn, paymentRequired, termsOf } from '../support/x402.ts';

describe.skipIf(missingSoroban())('x402', () => {
  let purser;
  let chain;
  let facilitator;
  let refuser;

  beforeAll(async () => {
    const sandboxOptions = { passphrase: Networks.TESTNET };
    purser = await startPurser({
      ledger: 'rpc',
      faults: true,
      closeMs: 400,
      sandboxOptions,
      env: { STELLAR_NETWORK: 'testnet' },
    });
    chain = soroban(purser.ledgerUrl, Networks.TESTNET);
    facilitator = facilitatorOn(purser.ledgerUrl, purser.others.account());
  });
  afterAll(() => purser.stop());

  async function buyer(policy) {
    const agent = await purser.agent({
      allowedTypes: ['payment', 'x402'],
      haltAfterFailures: null,
      ...policy,
    });
    const terms = (xlm) => termsOf(chain.xlm, agent.payee, XLM(xlm));
    const send = (intent, headers) =>
      agent.api.post(`${agent.path}/intents`, { type: 'x402', ...intent }, { ...WAIT, ...headers });
    return {
      ...agent,
      terms,
      send,
      buy: (offer, more, headers) => send({ paymentRequired: paymentRequired(offer), ...more }, headers),
      xlm: async () => (await agent.budget()).data[0],
    };
  }
  const settle = ({ paymentHeader }, terms) =>
    facilitator.settle(decodePaymentSignatureHeader(paymentHeader), terms);

  test('Once: the facilitator settles a header once, and the hold becomes spend on the chain’s word', async () => {
    const agent = await buyer();
    const terms = agent.terms(2.5);
    const key = { 'idempotency-key': 'report' };
    const { status, body } = await agent.buy(terms, {}, key);
    expect([status, body.status]).toEqual([200, 'submitted']);
    expect((await agent.buy(terms, {}, key)).body.paymentHeader).toBe(body.paymentHeader);
    expect(await agent.xlm()).toMatchObject({ held: '2.5000000' });
    expect((await agent.api.post(`/v1/intents/${body.id}/cancel`)).status).toBe(409);

    const settlement = await settle(body, terms);
    expect(settlement).toMatchObject({ success: true, payer: agent.address });
    const confirmed = await agent.reaches(body.id, 'confirmed');
    expect(confirmed.ledger).toBe((await chain.server.getTransaction(settlement.transaction)).ledger);
    expect(confirmed.paymentHeader).toBeUndefined();
    await expect(chain.server.simulateTransaction(transactionOf(body))).resolves.toHaveProperty('error');
    expect(agent.received()).toBe(XLM(2.5));
    expect(purser.sandbox.balance(agent.address)).toBe(XLM(9997.5));
    expect(await agent.xlm()).toMatchObject({ spent: '2.5000000', held: '0.0000000' });
    expect(purser.logs.join('')).not.toContain(body.paymentHeader);
  });

  const transactionOf = ({ paymentHeader }) =>
    new Transaction(decodePaymentSignatureHeader(paymentHeader).payload.transaction, Networks.TESTNET);

  test('a header that is never settled is held until its last ledger has passed, and is then useless', async () => {
    const agent = await buyer();
    const { body } = await agent.buy({ ...agent.terms(7), maxTimeoutSeconds: 86_400 });
    const last = transactionOf(body).operations[0].auth[0].credentials.address.signatureExpirationLedger;
    const latest = async () => (await chain.server.getLatestLedger()).sequence;
    expect(last - (await latest())).toBeLessThanOrEqual(50);

    purser.sandbox.skip(last - (await latest()) - 5);
    await eventually(async () => {
      const { held } = await agent.xlm();
      // Read afterwards, so a release is never excused by a ledger that came later.
      if (held === '0.0000000') expect(await latest()).toBeGreaterThan(last);
      return held === '0.0000000';
    }, 'the release');
    expect(await agent.read(body.id)).toMatchObject({ status: 'expired', error: { code: 'not_settled' } });
    await expect(chain.server.simulateTransaction(transactionOf(body))).resolves.toHaveProperty('error');
    expect(await agent.xlm()).toMatchObject({ spent: '0.0000000' });
  });

  test('a signature that comes after its last ledger ends as expired, and as no failure', async () => {
    const agent = await buyer();
    let answered;
    purser.proxy.intercept(async ({ kind, body, forward }) => {
      const { method, params } = JSON.parse(body);
      const isSigned =
        method === 'simulateTransaction' &&
        new Transaction(params.transaction, Networks.TESTNET).operations[0].auth?.length > 0;
      if (isSigned && !answered) {
        purser.sandbox.skip(60);
        const reply = forward();
        answered = reply.then(() => sleep(1000));
        return reply;
      }
      // The follower must not learn of the expiry first.
      if (kind === 'account') await answered;
      return forward();
    });
    onTestFinished(() => purser.proxy.intercept(null));
    const { body } = await agent.buy(agent.terms(1));
    const { status, error } = await agent.reaches(body.id, 'expired', 'failed');
    expect([Boolean(answered), status, error.code]).toEqual([true, 'expired', 'not_settled']);
  });

  test('Approved: a large price has no header until a person approves', async () => {
    const agent = await buyer();
    const { body } = await agent.buy(agent.terms(60));
    expect(body.status).toBe('awaiting_approval');
    expect(body.paymentHeader).toBeUndefined();
    await approve(purser.owner, body);
    expect(await settle(await agent.reaches(body.id, 'submitted'), agent.terms(60))).toMatchObject({
      success: true,
    });
  });

  test('Stoppable: an approved price gets no header from a paused agent', async () => {
    const agent = await buyer();
    const { body } = await agent.buy(agent.terms(60));
    await purser.owner.patch(agent.path, { status: 'paused' });
    expect((await approve(purser.owner, body)).body.code).toBe('stopped');
    expect((await agent.read(body.id)).paymentHeader).toBeUndefined();
  });

  test('of several offers it takes the one in an allowed asset, and checks that it can be paid', async () => {
    const agent = await buyer({
      limits: { XLM: { maxTxAmount: 20_000, dailySpendingLimit: 20_000, approvalThreshold: 20_000 } },
    });
    const other = purser.others.issuer();
    const token = await chain.deployAsset(other.keypair, other.asset);
    const offers = [
      { ...agent.terms(1), network: 'eip155:8453' },
      { ...agent.terms(1), asset: token },
      agent.terms(10_000),
    ];
    const { body } = await agent.send({ paymentRequired: { x402Version: 2, accepts: offers } });
    expect(body).toMatchObject({
      intent: { asset: 'XLM', amount: '10000.0000000' },
      error: { code: 'insufficient_balance' },
    });
    expect((await agent.buy(offers[1])).body.rule).toBe('asset');
  });

  test.each([
    ['max_amount', (agent) => [agent.terms(101)]],
    ['max_amount', (agent) => [agent.terms(2), { maxAmount: '1.9999999' }]],
    ['destination', (agent) => [{ ...agent.terms(1), payTo: purser.treasury.publicKey() }]],
    ['destination', (agent) => [agent.terms(1), { payTo: purser.treasury.publicKey() }]],
  ])('is denied by %s, case %#', async (rule, given) => {
    const agent = await (refuser ??= buyer());
    expect((await agent.buy(...given(agent))).body).toMatchObject({ status: 403, rule });
  });

  test.each([
    ['another network', { network: 'stellar:pubnet' }, /offers no "exact" payment on stellar:testnet/],
    ['another scheme', { scheme: 'upto' }, /offers no/],
    ['a decimal price', { amount: '1.5' }, /amount/],
    ['no price', { amount: '0' }, /amount/],
    ['a price beyond int64', { amount: '9223372036854775808' }, /amount/],
    ['a fee for the buyer', { extra: { areFeesSponsored: false } }, /areFeesSponsored/],
    ['an object for an asset', { asset: { toString: 1 } }, /asset/],
    ['a NUL', { note: '\0' }, /control character/],
    ['a long text', { note: 'x'.repeat(3000) }, /2048/],
  ])('an offer with %s is refused', async (_, changes, detail) => {
    const agent = await (refuser ??= buyer());
    const { body } = await agent.buy({ ...agent.terms(1), ...changes });
    expect(body).toMatchObject({
      status: 400,
      code: 'invalid_intent',
      detail: expect.stringMatching(detail),
    });
  });

  const headerWith = (terms, more) =>
    Buffer.from(`{"x402Version":2,"accepts":[${JSON.stringify(terms).replace('"HERE"', more)}]}`).toString(
      'base64',
    );

  test('Sealed: an offer that is nested without end, or holds a key, is refused', async () => {
    const agent = await (refuser ??= buyer());
    const offer = (note) =>
      agent.send({ paymentRequired: headerWith({ ...agent.terms(1), note: 'HERE' }, note) });
    expect((await offer('['.repeat(20_000) + ']'.repeat(20_000))).body.detail).toMatch(/nested/);
    expect((await offer(`"${Keypair.random().secret()}"`)).body.detail).toMatch(/looks like a key/);
  });

  test('what a seller says beside its offer is not shown, and cannot stop the sale', async () => {
    const agent = await buyer();
    const extensions = { bazaar: { info: { input: { prompt: 'a cat', seed: 42 } } } };
    const required = JSON.stringify({ x402Version: 2, accepts: [agent.terms(1)], extensions });
    const { body, text } = await agent.send({ paymentRequired: btoa(required) });
    expect(body.status).toBe('submitted');
    expect(text).not.toContain('a cat');
  });

  test('a muxed payee, and a header that is none, are refused', async () => {
    const agent = await (refuser ??= buyer());
    expect((await agent.buy({ ...agent.terms(1), payTo: muxed(agent.payee, 1) })).body.detail).toMatch(
      /payTo/,
    );
    expect((await agent.send({ paymentRequired: 'Payment Required' })).body.detail).toMatch(
      /PAYMENT-REQUIRED/,
    );
  });

  test('Truthful: after an outage that outlasts the chain’s memory of a nonce, history tells', async () => {
    const agent = await buyer();
    const [paid, unpaid] = [(await agent.buy(agent.terms(1))).body, (await agent.buy(agent.terms(2))).body];
    purser.proxy.intercept(() => 'drop');
    expect(await settle(paid, agent.terms(1))).toMatchObject({ success: true });
    purser.sandbox.skip(18_000);
    purser.proxy.intercept(null);

    const outcomes = await Promise.all(
      [paid, unpaid].map(({ id }) => agent.reaches(id, 'confirmed', 'expired')),
    );
    expect(outcomes.map(({ status }) => status)).toEqual(['confirmed', 'expired']);
    expect(await agent.xlm()).toMatchObject({ spent: '1.0000000', held: '0.0000000' });
    expect((await purser.owner.get(agent.path)).body.status).toBe('active');
  });
});
