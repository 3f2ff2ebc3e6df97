import { Asset, Horizon, Keypair, Memo, Operation, rpc, TransactionBuilder, xdr } from '@stellar/stellar-sdk';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { SANDBOX_PASSPHRASE, serveSandbox } from '../../lib/sandbox/index.ts';
import { hashOf, pay, XLM } from './world.ts';

let served, horizon, server;
beforeAll(async () => {
  // The SDK cannot decode a later protocol's headers.
  served = await serveSandbox({ port: 0, closeMs: 50, protocolVersion: 27 });
  horizon = new Horizon.Server(served.url, { allowHttp: true });
  server = new rpc.Server(`${served.url}/rpc`, { allowHttp: true });
});
afterAll(() => served.stop());

function funded() {
  const keys = Keypair.random();
  served.sandbox.fund(keys.publicKey());
  return keys;
}

function signed(account, keys, operations, memo = Memo.none()) {
  const builder = new TransactionBuilder(account, {
    fee: '1000',
    networkPassphrase: SANDBOX_PASSPHRASE,
    memo,
  });
  for (const operation of operations) builder.addOperation(operation);
  const tx = builder.setTimeout(300).build();
  tx.sign(keys);
  return tx;
}

test('the SDK’s Horizon client pays, and reads the payment back', async () => {
  const [alice, bob] = [Keypair.random(), Keypair.random()];
  await Promise.all([alice, bob].map((keys) => horizon.friendbot(keys.publicKey()).call()));
  const account = await horizon.loadAccount(alice.publicKey());
  const tx = signed(account, alice, [pay(bob, '12.5')], Memo.text('café'));
  expect(await horizon.submitTransaction(tx)).toMatchObject({
    hash: hashOf(tx),
    fee_charged: '100',
    memo: 'café',
  });
  expect((await horizon.loadAccount(bob.publicKey())).balances).toMatchObject([{ balance: '10012.5000000' }]);
  const payments = await horizon.payments().forAccount(bob.publicKey()).call();
  expect(payments.records).toMatchObject([
    { type: 'create_account' },
    { from: alice.publicKey(), amount: '12.5000000' },
  ]);

  const failure = await horizon
    .submitTransaction(signed(account, alice, [pay(bob, '20000')]))
    .catch((error) => error);
  expect(failure.getResultCodes()).toEqual({ transaction: 'tx_failed', operations: ['op_underfunded'] });
  const history = () => horizon.transactions().forAccount(alice.publicKey()).order('desc').limit(1);
  expect((await history().call()).records[0].hash).toBe(hashOf(tx));
  const withFailed = await history().includeFailed(true).call();
  expect(withFailed.records[0].successful).toBe(false);
  expect((await withFailed.next()).records[0].hash).toBe(hashOf(tx));
  expect(await horizon.submitAsyncTransaction(signed(account, alice, [pay(bob)]))).toMatchObject({
    tx_status: 'PENDING',
  });
});

test('the SDK’s RPC client sends a transaction, and reads the entries it made', async () => {
  const [alice, issuer] = [Keypair.random(), funded()];
  const usd = new Asset('USD', issuer.publicKey());
  const account = await server.requestAirdrop(alice.publicKey());
  const tx = signed(account, alice, [
    Operation.changeTrust({ asset: usd, limit: '7' }),
    Operation.manageData({ name: 'note', value: 'hi' }),
  ]);
  expect(await server.sendTransaction(tx)).toMatchObject({ status: 'PENDING', hash: hashOf(tx) });
  const found = await server.pollTransaction(hashOf(tx), { attempts: 500, sleepStrategy: () => 20 });
  expect(found.status).toBe('SUCCESS');
  expect((await server.sendTransaction(tx)).errorResult.result.type).toBe('txBadSeq');

  const accountId = alice.xdrAccountId();
  const { entries } = await server.getLedgerEntries(
    xdr.LedgerKey.account(new xdr.LedgerKeyAccount({ accountId })),
    xdr.LedgerKey.trustline(new xdr.LedgerKeyTrustLine({ accountId, asset: usd.toTrustLineXdrObject() })),
    xdr.LedgerKey.data(new xdr.LedgerKeyData({ accountId, dataName: 'absent' })),
    xdr.LedgerKey.data(new xdr.LedgerKeyData({ accountId, dataName: 'note' })),
  );
  const [entry, line, note] = entries.map(({ val }) => val.value);
  expect(entry).toMatchObject({
    balance: 10_000n * XLM - 200n,
    seqNum: BigInt(tx.sequence),
    numSubEntries: 2,
  });
  expect(entry.ext.v1.ext.v2.ext.v3).toMatchObject({
    seqLedger: found.ledger,
    seqTime: BigInt(found.createdAt),
  });
  expect(line).toMatchObject({ limit: 7n * XLM, flags: 1 });
  expect(Buffer.from(note.dataValue.toBytes()).toString()).toBe('hi');

  const { transactions } = await server.getTransactions({ startLedger: found.ledger });
  expect(transactions.map(({ txHash }) => txHash)).toContain(hashOf(tx));
  const [ledger] = (await server.getLedgers({ startLedger: found.ledger, pagination: { limit: 1 } })).ledgers;
  expect(ledger.headerXdr.header).toMatchObject({ ledgerSeq: found.ledger, baseReserve: 5_000_000 });
  expect(
    ledger.metadataXdr.value.txProcessing.map(({ result }) => result.transactionHash.toXdr('hex')),
  ).toContain(hashOf(tx));
  const latest = await server.getLatestLedger();
  expect(latest.headerXdr.scpValue.closeTime).toBe(BigInt(latest.closeTime));
  expect((await server.getNetwork()).passphrase).toBe(SANDBOX_PASSPHRASE);
});

test('a port that is taken is refused', async () => {
  const port = Number(new URL(served.url).port);
  await expect(serveSandbox({ port, closeMs: 50 })).rejects.toThrow('EADDRINUSE');
});
