import { Memo, Operation, scValToNative, xdr } from '@stellar/stellar-sdk/base';
import { describe, expect, test } from 'vitest';
import { missingSoroban } from '../support/soroban.ts';
import { contractWorld, kindsOf, LUMENS, transfer } from './contract-world.ts';
import { bump, pay, XLM } from './world.ts';

const START = 100n * XLM;
const resourceFee = (tx) => tx.toEnvelope().v1.tx.ext.value.resourceFee;
const generous = (data, { minResourceFee }) => data.setResourceFee(BigInt(minResourceFee) + 50_000n);
const feeEvents = ({ events }) =>
  events.map(({ event: { body } }) => [...body.value.topics, body.value.data].map(scValToNative));

function kept({ sorobanMeta }) {
  const fees = sorobanMeta.ext.v1;
  return fees.totalNonRefundableResourceFeeCharged + fees.totalRefundableResourceFeeCharged;
}

describe.skipIf(missingSoroban())('a Soroban transaction', () => {
  test('pays the going rate and the resources it used, and its meta shows the transfer alone', async () => {
    const w = contractWorld({ protocolVersion: 27 });
    const [alice, bob] = [w.account(), w.account()];
    const tx = await w.prepare(alice, transfer(alice, bob, 7n), { fee: 5000, adjust: generous });
    const { result, meta, reply } = await w.land(tx);

    expect(result.feeCharged).toBe(100n + kept(meta));
    expect(w.balance(alice)).toBe(START - 7n - result.feeCharged);
    const refund = resourceFee(tx) - kept(meta);
    expect(refund).toBeGreaterThanOrEqual(50_000n);
    expect(feeEvents(meta)).toEqual([
      ['fee', alice.publicKey(), 100n + resourceFee(tx)],
      ['fee', alice.publicKey(), -refund],
    ]);
    const balances = meta.operations[0].changes.map(({ value }) => value.data.value.balance);
    expect([balances[1] - balances[0], balances[3] - balances[2]].sort()).toEqual([-7n, 7n]);
    expect([balances.length, meta.txChangesAfter]).toEqual([4, []]);

    const { metadataXdr } = (await w.rpc('getLedgers', { startLedger: reply.ledger })).result.ledgers[0];
    const [{ postTxApplyFeeProcessing }] = xdr.LedgerCloseMeta.fromXdr(metadataXdr, 'base64').v2.txProcessing;
    const last = postTxApplyFeeProcessing.map(({ value }) => value.data.value.balance);
    expect(last).toEqual([w.balance(alice) - refund, w.balance(alice)]);
    expect((await w.rpc('getFeeStats')).result.sorobanInclusionFee.max).toBe('100');
  });

  test('in a fee bump costs its source nothing, and the sponsor gets the refund', async () => {
    const w = contractWorld();
    const [alice, bob, sponsor] = [w.account(), w.account(), w.account()];
    const inner = await w.prepare(alice, transfer(alice, bob, 7n), { adjust: generous });
    const { result, meta, code } = await w.land(bump(inner, sponsor, 100));
    expect([code, result.feeCharged]).toEqual(['Success', 200n + kept(meta)]);
    expect([w.balance(alice), w.balance(sponsor)]).toEqual([START - 7n, START - result.feeCharged]);
  });

  test('bids with its inclusion fee alone', async () => {
    const w = contractWorld();
    const [alice, bob] = [w.account(), w.account()];
    w.sandbox.setSurge(1000n);
    await w.send(await w.prepare(alice, transfer(alice, bob, 1n), { fee: 999 }));
    const { result, meta } = await w.invoke(bob, transfer(bob, alice, 5n), { fee: 9000 });
    expect(result.feeCharged).toBe(1000n + kept(meta));
    expect(w.balance(alice)).toBe(START + 5n);
  });

  test('runs after the ledger’s payments, and if it then fails keeps only the non-refundable fee', async () => {
    const w = contractWorld();
    const [alice, bob, relay] = [w.account(), w.account(), w.account()];
    const tx = await w.prepare(relay, await w.signed(alice, transfer(alice, bob, 60n * XLM), 100), {
      fee: 9000,
    });
    await w.send(tx);
    await w.run(alice, pay(bob, '60'));
    const { code, meta, result, value } = await w.recordOf(tx);
    expect([code, value, meta.operations]).toEqual(['Trapped', null, []]);
    expect(meta.sorobanMeta.ext.v1.totalRefundableResourceFeeCharged).toBe(0n);
    expect(w.balance(relay)).toBe(START - 100n - kept(meta));
    expect(result.feeCharged).toBe(100n + kept(meta));
    expect(kindsOf(meta.txChangesBefore)).toEqual(['State account', 'Updated account']);
    expect(w.balance(bob)).toBe(START + 60n * XLM);
  });

  test('moves nothing if its key was removed earlier in the ledger', async () => {
    const w = contractWorld();
    const [alice, bob] = [w.account(), w.account()];
    const tx = await w.prepare(alice, transfer(alice, bob, XLM));
    await w.send(tx);
    await w.run(bob, Operation.setOptions({ source: alice.publicKey(), masterWeight: 0 }), {
      signers: [alice, bob],
    });
    const { code, meta } = await w.recordOf(tx);
    expect([code, w.balance(alice)]).toEqual(['txBadAuth', START - 100n - kept(meta)]);
    expect(kept(meta)).toBeLessThan(resourceFee(tx));
  });

  test.each([
    ['ResourceLimitExceeded', (data) => data.setResources(1000, 1000, 1000)],
    ['InsufficientRefundableFee', (data) => data.setResourceFee(40_000)],
    ['Trapped', (data) => data.setReadWrite([])],
  ])('fails in the ledger with %s when it declares too little', async (expected, adjust) => {
    const w = contractWorld();
    const alice = w.account();
    // A contract's first balance is a new entry, which pays rent.
    const { code, result } = await w.invoke(alice, transfer(alice, LUMENS, 7n), { adjust });
    expect([code, w.balance(alice)]).toEqual([expected, START - result.feeCharged]);
  });

  test('is refused for what stellar-core refuses', async () => {
    const w = contractWorld();
    const [alice, bob] = [w.account(), w.account()];
    const call = transfer(alice, bob, 1n);
    const sent = async (settings) => w.send(await w.prepare(alice, call, settings));
    expect(await sent({ memo: Memo.id('1') })).toBe('txSorobanInvalid');
    expect(await sent({ muxedId: '1' })).toBe('txSorobanInvalid');
    expect(await sent({ fee: 99 })).toBe('txInsufficientFee');
    expect(await sent({ signers: [bob] })).toBe('txBadAuth');
    expect(await sent({ adjust: (data) => data.setResourceFee(START) })).toBe('txInsufficientBalance');

    const cheap = await w.prepare(alice, call, { adjust: (data) => data.setResourceFee(1) });
    const { result } = await w.rpc('sendTransaction', { transaction: cheap.toXdr() });
    const { event } = xdr.DiagnosticEvent.fromXdr(result.diagnosticEventsXdr[0], 'base64');
    expect(xdr.TransactionResult.fromXdr(result.errorResultXdr, 'base64').result.type).toBe(
      'txSorobanInvalid',
    );
    expect(scValToNative(event.body.value.data)).toContain('the resource fee is 1,');

    const sorobanData = (await w.prepare(alice, call)).toEnvelope().v1.tx.ext.value;
    const built = async (operations) => w.send(await w.build(alice, operations, { sorobanData }));
    expect(await built([call, pay(bob)])).toBe('txMalformed');
    expect(await built(pay(bob))).toBe('txMalformed');
    expect(await sent()).toBe('PENDING');
  });
});
