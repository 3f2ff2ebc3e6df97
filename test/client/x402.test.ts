import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Asset, Keypair, Networks } from '@stellar/stellar-sdk/base';
import { decodePaymentSignatureHeader } from '@x402/core/http';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createClient, PaidRequestError, PolicyDeniedError, X402Error } from '../../lib/client/index.ts';
import { Quotes } from '../../lib/client/quotes.ts';
import { eventually } from '../support/http.ts';
import { connectMcp } from '../support/mcp.ts';
import { approve, startPurser } from '../support/purser.ts';
import { missingSoroban } from '../support/soroban.ts';
import { XLM } from '../support/stellar.ts';
import { facilitatorOn, paymentRequired, termsOf } from '../support/x402.ts';
import { signedIn } from '../web/world.ts';

const TOKEN = Asset.native().contractId(Networks.TESTNET);

/** A server that notes each request. Unless `onPaid` or `onUnpaid` is replaced, it sells for `terms`. */
async function listen(terms) {
  const seller = {
    terms,
    seen: [],
    onUnpaid: (response) =>
      response.writeHead(402, { 'payment-required': paymentRequired(seller.terms) }).end(),
    onPaid: (response) => response.end('goods'),
    headers: () => seller.seen.flatMap(({ headers }) => headers['payment-signature'] ?? []),
  };
  const server = createServer(async (request, response) => {
    const { method, headers, url } = request;
    seller.seen.push({ method, headers, url, body: await text(request) });
    (headers['payment-signature'] ? seller.onPaid : seller.onUnpaid)(response, request);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return Object.assign(seller, { url: `http://127.0.0.1:${server.address().port}/report` });
}

describe.skipIf(missingSoroban())('x402', () => {
  let purser, facilitator;
  beforeAll(async () => {
    const sandboxOptions = { passphrase: Networks.TESTNET };
    purser = await startPurser({ closeMs: 300, sandboxOptions, env: { STELLAR_NETWORK: 'testnet' } });
    facilitator = facilitatorOn(purser.ledgerUrl, purser.others.account());
  });
  afterAll(() => purser.stop());

  async function market(price = 1, options) {
    const agent = await purser.agent({ allowedTypes: ['x402'], haltAfterFailures: null });
    const client = createClient({ url: purser.url, apiKey: agent.api.key });
    const seller = await listen(termsOf(TOKEN, agent.payee, XLM(price)));
    const all = async () => (await client.intents.list(agent.id).page()).data;
    return { agent, client, seller, all, buy: client.payingFetch(agent.id, options) };
  }
  const settle = async (header, terms) =>
    expect(await facilitator.settle(decodePaymentSignatureHeader(header), terms)).toMatchObject({
      success: true,
    });

  describe('the paying fetch', () => {
    test('pays, sends a streamed body again, and names the intent, which the dashboard counts', async () => {
      const { agent, client, seller, buy } = await market(1.5);
      const init = {
        method: 'POST',
        body: new Blob(['query']).stream(),
        duplex: 'half',
        headers: { 'x-a': 'b' },
      };
      const response = await buy(seller.url, init);
      expect(await response.text()).toBe('goods');
      const sent = { method: 'POST', body: 'query', headers: { 'x-a': 'b' } };
      expect(seller.seen).toMatchObject([sent, sent]);
      expect(JSON.stringify(seller.seen)).not.toContain(agent.api.key);

      await settle(seller.headers()[0], seller.terms);
      const { id } = response.payment;
      expect((await client.intents.wait(id, { until: 'settled' })).status).toBe('confirmed');
      expect(agent.received()).toBe(XLM(1.5));

      const owner = await signedIn(purser, purser.owner.key);
      expect((await owner.get(`/agents/${agent.id}`)).text).toContain('Busiest day 1.50');
      const page = (await owner.get(`/intents/${id}`)).text;
      const [says] = /<section class="card claims"[^]*?<\/section>/.exec(page);
      expect([says.includes('seller.test'), page.replace(says, '').includes('seller.test')]).toEqual([
        true,
        false,
      ]);
    });

    test('Once: a second 402 is returned, and a reply that asks for nothing costs nothing', async () => {
      const { seller, buy, all } = await market();
      seller.onPaid = seller.onUnpaid;
      expect(await buy(seller.url)).toMatchObject({ status: 402, payment: { status: 'submitted' } });
      seller.onUnpaid = (response) => response.writeHead(402).end();
      expect(await buy(seller.url)).toMatchObject({ status: 402, payment: null });
      expect(await all()).toHaveLength(1);
    });

    test('holds a seller to its first price, payee and asset, unless the caller gives limits', async () => {
      const { agent, seller, buy } = await market();
      const other = purser.others.account().publicKey();
      await agent.setPolicy({ allowedDestinations: [agent.payee, other] });
      const first = seller.terms;
      await buy(seller.url);
      for (const [change, purchase] of [
        [{ amount: String(XLM(2)) }, { maxAmount: '2' }],
        [{ payTo: other }, { payTo: other }],
      ]) {
        seller.terms = { ...first, ...change };
        const error = await buy(seller.url).catch((thrown) => thrown);
        expect(error).toBeInstanceOf(PolicyDeniedError);
        expect((await agent.read(error.intentId)).status).toBe('denied');
        expect((await buy(seller.url, {}, purchase)).status).toBe(200);
      }
      seller.terms = {
        ...first,
        asset: new Asset('USD', Keypair.random().publicKey()).contractId(Networks.TESTNET),
      };
      await expect(buy(seller.url)).rejects.toMatchObject({ name: 'X402Error', code: 'asset_changed' });
      expect(seller.headers()).toHaveLength(3);
    });

    test('carries the header along no redirect, and pays no 402 that another origin gave', async () => {
      const { seller, buy, all } = await market();
      const elsewhere = await listen(seller.terms);
      const away = (response) => response.writeHead(307, { location: elsewhere.url }).end();
      seller.onPaid = away;
      expect((await buy(seller.url)).status).toBe(307);
      expect(elsewhere.seen).toEqual([]);
      seller.onUnpaid = away;
      await expect(buy(seller.url)).rejects.toMatchObject({ code: 'redirected' });
      expect(await all()).toHaveLength(1);
    });

    test('waits through an approval, and says when it is rejected or late', async () => {
      const { agent, seller, buy, all } = await market(60);
      const decided = async (decide) => {
        const result = buy(seller.url).catch((error) => error);
        await decide(
          await eventually(async () => (await all()).find(({ status }) => status === 'awaiting_approval')),
        );
        return result;
      };
      const rejected = await decided(({ approvalId }) =>
        purser.owner.post(`/v1/approvals/${approvalId}/reject`, {}),
      );
      expect(rejected).toBeInstanceOf(X402Error);
      expect(rejected).toMatchObject({ code: 'not_signed', intent: { status: 'rejected' } });
      await expect(buy(seller.url, {}, { timeoutMs: 1 })).rejects.toMatchObject({
        code: 'timeout',
        intent: { status: 'cancelled' },
      });
      expect(seller.headers()).toEqual([]);
      expect((await decided((intent) => approve(purser.owner, intent))).payment.agentId).toBe(agent.id);
    });

    test('a seller that hangs up on the payment may have been paid', async () => {
      const { seller, buy } = await market();
      seller.onPaid = (response) => response.destroy();
      const error = await buy(seller.url).catch((thrown) => thrown);
      expect([error instanceof PaidRequestError, error.intent.status]).toEqual([true, 'submitted']);
    });
  });

  test('Once: pay_402 signs once however it is repeated, and again only after the latest payment is named', async () => {
    const { agent, seller, all } = await market();
    const mcp = await connectMcp(purser, agent);
    const pay = async (more) =>
      (
        await mcp.callTool({
          name: 'pay_402',
          arguments: { paymentRequired: paymentRequired(seller.terms), url: 'http://shop.test/a', ...more },
        })
      ).structuredContent;

    expect((await pay({ maxAmount: '0.5' })).payment.status).toBe('denied');
    const raced = await Promise.all([pay(), pay({ reason: 'reworded' }), pay()]);
    expect(raced.map(({ outcome }) => outcome).toSorted()).toEqual(['new', 'repeat', 'repeat']);
    const { id, paymentHeader, resource } = raced[0].payment;
    expect(resource).toContain('untrusted');
    await settle(paymentHeader, seller.terms);
    await agent.reaches(id, 'confirmed');
    for (const more of [{}, { buyAgainAfter: 'int_invented' }])
      expect(await pay(more)).toMatchObject({ outcome: 'repeat', payment: { id, status: 'confirmed' } });

    const again = await pay({ buyAgainAfter: id });
    expect(again).toMatchObject({ outcome: 'new', payment: { paymentHeader: expect.any(String) } });
    expect(await pay({ buyAgainAfter: id })).toMatchObject({
      outcome: 'repeat',
      payment: { id: again.payment.id },
    });
    expect(await all()).toHaveLength(3);
  });
});

test('of racing quotes one is the first, and only the latest thousand URLs are remembered', async () => {
  const quotes = new Quotes();
  const heldTo = async (key, amount) => {
    let held;
    await quotes.submit(key, async (first) => ((held = first?.maxAmount), { intent: { amount } }));
    return held;
  };
  expect(await Promise.all([heldTo('a', '1'), heldTo('a', '9'), heldTo('b', '2')])).toEqual([
    undefined,
    '1',
    undefined,
  ]);
  for (let index = 0; index < 999; index++) await heldTo(String(index), '1');
  expect([await heldTo('b', '9'), await heldTo('a', '9')]).toEqual(['2', undefined]);
});
