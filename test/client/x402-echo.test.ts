import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Keypair, Networks, Transaction } from '@stellar/stellar-sdk/base';
import { decodePaymentSignatureHeader } from '@x402/core/http';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createClient } from '../../lib/client/index.ts';
import { startPurser, WAIT } from '../support/purser.ts';
import { missingSoroban, soroban } from '../support/soroban.ts';
import { XLM } from '../support/stellar.ts';
import { facilitatorOn, termsOf } from '../support/x402.ts';

test('the paying fetch follows a free 307 with its body, as fetch does', async () => {
  const server = createServer(async (request, response) => {
    const body = await text(request);
    if (request.url === '/old') response.writeHead(307, { location: '/new' }).end();
    else response.end(`${request.method} ${request.headers['content-type']} ${body}`);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  const buy = createClient({ url, apiKey: 'unused' }).payingFetch('agt_1');
  const response = await buy(`${url}/old`, { method: 'POST', body: new URLSearchParams({ q: 'é' }) });
  expect(await response.text()).toBe('POST application/x-www-form-urlencoded;charset=UTF-8 q=%C3%A9');
  expect(response.payment).toBeNull();
});

describe.skipIf(missingSoroban())('an x402 payment', () => {
  const url = 'http://seller.test/report';
  let purser, chain, agent, terms, facilitator, contract;

  beforeAll(async () => {
    const sandboxOptions = { passphrase: Networks.TESTNET };
    purser = await startPurser({ closeMs: 300, sandboxOptions, env: { STELLAR_NETWORK: 'testnet' } });
    chain = soroban(purser.ledgerUrl, Networks.TESTNET);
    facilitator = facilitatorOn(purser.ledgerUrl, purser.others.account());
    contract = await chain.deploy(purser.others.account(), 'counter');
    agent = await purser.agent();
    await agent.setPolicy({ allowedTypes: ['x402'], allowedDestinations: [agent.payee, contract] });
    terms = termsOf(chain.xlm, agent.payee, XLM(1));
  });
  afterAll(() => purser.stop());

  const encoded = (required) => Buffer.from(JSON.stringify(required)).toString('base64');
  async function buy(more, encode = encoded) {
    const paymentRequired = encode({ x402Version: 2, resource: { url }, accepts: [terms], ...more });
    const { body } = await agent.api.post(`${agent.path}/intents`, { type: 'x402', paymentRequired }, WAIT);
    expect(body.status).toBe('submitted');
    return { ...body, payment: decodePaymentSignatureHeader(body.paymentHeader) };
  }

  test.each([
    ['a header', encoded, { prompt: 'a cat\0', seed: 42 }],
    ['a decoded header', (required) => required, { prompt: 'a cat' }],
  ])('echoes the resource and the extensions of %s, and settles', async (_, encode, input) => {
    const resource = { url, description: 'Café prices', mimeType: 'text/csv' };
    const extensions = { bazaar: { info: { input }, schema: { type: 'object' } } };
    const { payment } = await buy({ resource, extensions }, encode);
    expect([payment.resource, payment.extensions]).toEqual([resource, extensions]);
    expect(await facilitator.settle(payment, terms)).toMatchObject({ success: true });
  });

  test('gives each payment an identifier, where the seller requires one', async () => {
    const extensions = { 'payment-identifier': { info: { required: true }, schema: {} } };
    const identifier = async () => (await buy({ extensions })).payment.extensions['payment-identifier'];
    const [first, second] = [await identifier(), await identifier()];
    expect(first).toEqual({
      info: { required: true, id: expect.stringMatching(/^[\w-]{16,128}$/) },
      schema: {},
    });
    expect(second.info.id).not.toBe(first.info.id);
  });

  test('Sealed: leaves out what is too long, too deep or a key, and still pays', async () => {
    const { payment } = await buy({
      resource: { url, description: 'x'.repeat(9000) },
      extensions: {
        long: { info: 'x'.repeat(9000) },
        deep: JSON.parse('['.repeat(100) + ']'.repeat(100)),
        leaky: { info: Keypair.random().secret() },
        small: { info: 1 },
      },
    });
    expect([payment.resource, payment.extensions]).toEqual([{ url }, { small: { info: 1 } }]);
  });

  test('with nothing more to echo has the fields, and so the hash, that it always had', async () => {
    const { intent, payment, simulation } = await buy({ extensions: null });
    expect(Object.keys(intent).toSorted()).toEqual([
      'accepted',
      'amount',
      'asset',
      'destination',
      'resource',
      'type',
    ]);
    expect([payment.resource, payment.extensions, simulation.warnings]).toEqual([{ url }, undefined, []]);
  });

  test('warns of a fee that the reference facilitator refuses', async () => {
    // A contract's first balance is a new ledger entry, with rent.
    const dear = { ...terms, payTo: contract };
    const { payment, simulation } = await buy({ accepts: [dear] });
    expect(await facilitator.verify(payment, dear)).toMatchObject({
      invalidReason: 'invalid_exact_stellar_payload_fee_exceeds_maximum',
    });
    const { fee } = new Transaction(payment.payload.transaction, Networks.TESTNET);
    expect(simulation.warnings).toEqual([
      { code: 'facilitator_fee', message: expect.stringContaining(`${fee} stroops`) },
    ]);
  });
});
