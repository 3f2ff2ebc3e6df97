import { Networks } from '@stellar/stellar-sdk/base';
import { decodePaymentResponseHeader } from '@x402/core/http';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Ledger } from '../../examples/ledger.ts';
import { startSeller } from '../../examples/seller/seller.ts';
import { createClient } from '../../lib/client/index.ts';
import { startPurser } from '../support/purser.ts';
import { missingSoroban, soroban } from '../support/soroban.ts';
import { XLM } from '../support/stellar.ts';
import { X402_NETWORK } from '../support/x402.ts';

describe.skipIf(missingSoroban())('a seller with the reference facilitator', () => {
  test('is paid in an issued asset, and denied once it raises its price or changes its payee', async () => {
    const sandboxOptions = { passphrase: Networks.TESTNET };
    const purser = await startPurser({ closeMs: 300, sandboxOptions, env: { STELLAR_NETWORK: 'testnet' } });
    onTestFinished(() => purser.stop());
    const { others, owner } = purser;
    const usdc = others.issuer();
    const [shop, otherShop] = [others.account(), others.account()];
    const token = await soroban(purser.ledgerUrl, Networks.TESTNET).deployAsset(usdc.keypair, usdc.asset);
    const agent = await purser.agent({
      allowedTypes: ['trustline', 'x402'],
      allowedAssets: [usdc.asset],
      limits: { [usdc.asset]: { maxTxAmount: '5', dailySpendingLimit: '20', approvalThreshold: '5' } },
      allowedDestinations: [shop.publicKey(), otherShop.publicKey()],
    });
    const { apiKey } = (
      await owner.post('/v1/keys', { role: 'agent', subject: 'buyer', agentIds: [agent.id] })
    ).body;
    const client = createClient({ url: purser.url, apiKey });
    await Promise.all([
      client.intents.execute(agent.id, { type: 'trustline', asset: usdc.asset }),
      usdc.trustedBy(shop),
    ]);
    await usdc.send(agent.address, '20');

    const quoted = { asset: token, payTo: shop.publicKey(), amount: String(XLM(0.25)) };
    const ledger = new Ledger(purser.ledgerUrl, Networks.TESTNET, others.account());
    const seller = await startSeller(ledger, quoted, { network: X402_NETWORK });
    onTestFinished(() => seller.stop());
    const buy = client.payingFetch(agent.id);
    const response = await buy(seller.url);
    expect([response.status, await response.text()]).toEqual([200, 'the report']);
    expect(decodePaymentResponseHeader(response.headers.get('payment-response'))).toMatchObject({
      success: true,
      payer: agent.address,
    });
    await agent.reaches(response.payment.id, 'confirmed');

    // The policy would allow the first of each pair: it is the earlier quote that does not.
    const changes = [
      { change: { amount: String(XLM(0.26)) }, rule: 'max_amount', fetcher: buy },
      { change: { amount: String(XLM(6)) }, rule: 'max_amount', fetcher: client.payingFetch(agent.id) },
      { change: { payTo: otherShop.publicKey() }, rule: 'destination', fetcher: buy },
      {
        change: { payTo: usdc.keypair.publicKey() },
        rule: 'destination',
        fetcher: client.payingFetch(agent.id),
      },
    ];
    for (const { change, rule, fetcher } of changes) {
      seller.price = { ...quoted, ...change };
      await expect(fetcher(seller.url)).rejects.toMatchObject({ name: 'PolicyDeniedError', rule });
    }
    expect(purser.sandbox.balance(shop.publicKey(), usdc.asset)).toBe(XLM(0.25));
    expect(purser.sandbox.balance(agent.address, usdc.asset)).toBe(XLM(19.75));
    expect((await agent.budget()).data[0]).toMatchObject({ spent: '0.2500000', held: '0.0000000' });
  });
});
