import { mkdtempSync, readFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Asset, AuthRevocableFlag, Operation, scValToNative, xdr } from '@stellar/stellar-sdk/base';
import { expect, onTestFinished, test } from 'vitest';
import { missingStellarData, STELLAR_DATA } from '../support/needs.ts';
import { hashOf, pay, world, XLM } from './world.ts';

const native = Asset.native();

/** The maker sells 10 USD at 2 XLM, and 10 more at 3. */
async function market(options) {
  const w = world(options);
  const [issuer, maker, alice, bob] = [w.account(), w.account(), w.account(), w.account()];
  const [usd, eur] = ['USD', 'EUR'].map((code) => new Asset(code, issuer.publicKey()));
  const sell = (amount, price, more) =>
    Operation.manageSellOffer({ selling: usd, buying: native, amount, price, ...more });
  for (const holder of [maker, bob])
    await w.run(
      holder,
      [usd, eur].map((asset) => Operation.changeTrust({ asset })),
    );
  await w.run(issuer, [pay(maker, '20', usd), Operation.setOptions({ setFlags: AuthRevocableFlag })]);
  expect(await w.run(maker, [sell('10', '3'), sell('10', '2')])).toBe('ok');
  const deliver = (destAmount, sendMax, more) =>
    Operation.pathPaymentStrictReceive({
      sendAsset: native,
      sendMax,
      destination: bob.publicKey(),
      destAsset: usd,
      destAmount,
      ...more,
    });
  const paths = async (amount, { code } = usd) => {
    const asset = `destination_asset_type=credit_alphanum4&destination_asset_code=${code}&destination_asset_issuer=${usd.issuer}`;
    return (await w.get(`/paths/strict-receive?source_assets=native&${asset}&destination_amount=${amount}`))
      ._embedded.records;
  };
  const records = async (keys, list) =>
    (await w.get(`/accounts/${keys.publicKey()}/${list}?limit=200`))._embedded.records;
  return { w, issuer, maker, alice, bob, usd, eur, sell, deliver, paths, records };
}

test('a path payment takes the cheapest offers first, for what /paths quoted, and both servers tell of it', async () => {
  const { w, maker, alice, bob, usd, deliver, paths, records } = await market();
  expect(await paths('12')).toMatchObject([{ source_amount: '26.0000000', path: [] }]);
  const tx = await w.build(alice, deliver('12', '30'));
  expect(await w.settle(tx)).toBe('ok');
  expect([w.balance(alice), w.balance(bob, usd)]).toEqual([74n * XLM - 100n, 12n * XLM]);
  expect(await w.get(`/accounts/${maker.publicKey()}`)).toMatchObject({
    subentry_count: 3,
    balances: [{ selling_liabilities: '8.0000000' }, {}, { buying_liabilities: '24.0000000' }],
  });
  const trade = (sold_amount, bought_amount) => ({ type: 'trade', sold_amount, bought_amount });
  expect(await records(alice, 'effects')).toMatchObject([
    { type: 'account_debited', amount: '26.0000000' },
    trade('20.0000000', '10.0000000'),
    trade('6.0000000', '2.0000000'),
  ]);
  expect((await records(maker, 'effects')).at(-1)).toMatchObject(trade('2.0000000', '6.0000000'));
  expect(await records(bob, 'payments')).toMatchObject([
    {
      type: 'path_payment_strict_receive',
      amount: '12.0000000',
      source_amount: '26.0000000',
      source_max: '30.0000000',
    },
  ]);
  const { resultMetaXdr } = (await w.rpc('getTransaction', { hash: hashOf(tx) })).result;
  const { events } = xdr.TransactionMeta.fromXdr(resultMetaXdr, 'base64').value.operations[0];
  expect(events.map(({ body }) => scValToNative(body.value.data) / XLM)).toEqual([20n, 10n, 6n, 2n, 12n]);
});

test('what cannot be traded fails with the network’s code, and changes nothing', async () => {
  const { w, maker, alice, bob, usd, sell, deliver, paths } = await market();
  const send = {
    sendAsset: native,
    sendAmount: '2',
    destination: bob.publicKey(),
    destAsset: usd,
    destMin: '1.1',
  };
  for (const [source, operation, code] of [
    [alice, deliver('12', '25.9999999'), 'op_over_source_max'],
    [alice, deliver('20.0000001', '90'), 'op_too_few_offers'],
    [alice, deliver('1', '9', { destination: alice.publicKey() }), 'op_no_trust'],
    [alice, Operation.pathPaymentStrictSend(send), 'op_under_dest_min'],
    [w.account(2n * XLM), deliver('1', '9'), 'op_underfunded'],
    [maker, deliver('1', '9'), 'op_cross_self'],
    [maker, pay(bob, '1', usd), 'op_underfunded'],
    [maker, sell('1', '1'), 'op_underfunded'],
    [maker, sell('1', '1', { offerId: '99' }), 'op_offer_not_found'],
    [alice, sell('1', '1'), 'op_sell_no_trust'],
  ])
    expect(await w.run(source, operation)).toBe(`tx_failed ${code as string}`);
  expect([await paths('20'), await paths('21')]).toMatchObject([[{ source_amount: '50.0000000' }], []]);
});

test('offers cross unless passive, and go when their trustline is frozen', async () => {
  const { w, issuer, maker, bob, usd, paths } = await market();
  await w.run(
    bob,
    Operation.createPassiveSellOffer({ selling: native, buying: usd, amount: '2', price: '0.5' }),
  );
  expect(w.balance(bob, usd)).toBe(0n);
  await w.run(bob, Operation.manageBuyOffer({ selling: native, buying: usd, buyAmount: '11', price: '2.5' }));
  expect(w.balance(bob, usd)).toBe(10n * XLM);
  await w.run(
    issuer,
    Operation.setTrustLineFlags({ trustor: maker.publicKey(), asset: usd, flags: { authorized: false } }),
  );
  expect([await paths('1'), (await w.get(`/accounts/${maker.publicKey()}`)).subentry_count]).toEqual([[], 2]);
});

test('a path may run through a pool, and the market outlasts a restart', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'purser-test-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  const stateFile = join(folder, 'ledger');
  const { w, alice, bob, usd, eur, deliver, paths, records } = await market({ stateFile });
  w.sandbox.setPool({ [usd]: 997n * XLM, [eur]: 1001n * XLM });
  expect(await paths('1', eur)).toMatchObject([
    { source_amount: '2.0000000', path: [{ asset_code: 'USD' }] },
  ]);
  expect(await w.run(alice, deliver('1', '2', { destAsset: eur, path: [usd] }))).toBe('ok');
  expect((await records(alice, 'effects')).map(({ type }) => type)).toEqual([
    'account_debited',
    'trade',
    'liquidity_pool_trade',
  ]);
  const query = `/paths/strict-send?source_asset_type=native&source_amount=25&destination_account=${bob.publicKey()}`;
  expect((await w.get(query))._embedded.records).toHaveLength(3);
  expect(await world({ stateFile }).get(query)).toEqual(await w.get(query));
});

test.skipIf(missingStellarData())('a path has the fields of a recorded one', async () => {
  const real = JSON.parse(readFileSync(join(STELLAR_DATA, 'horizon/page_paths_strict_receive.json'), 'utf8'));
  const [ours] = await (await market()).paths('1');
  expect(Object.keys(ours)).toEqual(Object.keys(real._embedded.records[1]));
});
