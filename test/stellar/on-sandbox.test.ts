import { Account, Asset, Keypair, Operation, TransactionBuilder } from '@stellar/stellar-sdk/base';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { serveSandbox } from '../../lib/sandbox/index.ts';
import { connectLedger } from '../../lib/stellar/connect.ts';
import { fundByFriendbot } from '../../lib/stellar/friendbot.ts';
import { LedgerUnavailableError } from '../../lib/stellar/ledger.ts';
import { PASSPHRASES } from '../../lib/core/networks.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';

const XLM = 10_000_000n;
const RETENTION = 20;
/** Long enough that only the tests close ledgers. */
const CLOSE_MS = 600_000;

const hashOf = (transaction) => Buffer.from(transaction.hash()).toString('hex');
const pay = (to, amount = '1', asset = Asset.native()) =>
  Operation.payment({ destination: to.publicKey(), asset, amount });

describe.each([
  ['horizonUrl', ''],
  ['rpcUrl', '/rpc'],
])('the client at %s, on the sandbox', (kind, path) => {
  let served, proxy, ledger, clock, alice, bob;

  beforeEach(async () => {
    clock = 1_800_000_000;
    served = await serveSandbox({ closeMs: CLOSE_MS, now: () => clock * 1000, retentionLedgers: RETENTION });
    proxy = await startFaultProxy(served.url + path);
    ledger = connectLedger({ [kind]: proxy.url, timeoutMs: 30_000 });
    [alice, bob] = [funded(), funded()];
    close();
  });

  afterEach(async () => {
    await proxy.stop();
    await served.stop();
  });

  function funded() {
    const key = Keypair.random();
    served.sandbox.fund(key.publicKey(), 100n * XLM);
    return key;
  }

  function close(seconds = 5) {
    clock += seconds;
    served.sandbox.close();
  }

  const read = async (key, assets = []) =>
    (await ledger.accounts([key.publicKey()], assets)).accounts.get(key.publicKey());

  async function build(source, operations, { cosigner, maxTime = 0 } = {}) {
    const account = new Account(source.publicKey(), String((await read(source)).sequence));
    const timebounds = { minTime: 0, maxTime };
    const builder = new TransactionBuilder(account, {
      fee: '100',
      networkPassphrase: PASSPHRASES.sandbox,
      timebounds,
    });
    for (const operation of operations) builder.addOperation(operation);
    const transaction = builder.build();
    transaction.sign(source, ...(cosigner ? [cosigner] : []));
    return transaction;
  }

  async function land(transaction) {
    expect(await ledger.submit(transaction.toXdr())).toEqual({ status: 'pending' });
    close();
    return (await ledger.find(hashOf(transaction))).transaction;
  }

  const whoUsed = (transaction, since) =>
    ledger.findBySequence(transaction.source, BigInt(transaction.sequence), since);

  it('reads the network, each new head and the going rate', async () => {
    expect(await ledger.network()).toEqual({
      passphrase: PASSPHRASES.sandbox,
      protocolVersion: expect.any(Number),
    });
    const first = await ledger.head();
    expect(first).toMatchObject({ closeTime: clock, baseFee: 100n, baseReserve: XLM / 2n });
    served.sandbox.setSurge(700n);
    for (let n = 0; n < 10; n += 1) close();
    expect(await ledger.head()).toEqual({ ...first, sequence: first.sequence + 10, closeTime: clock });
    expect(await ledger.fees()).toEqual({ goingRate: 700n });
  });

  it('reads signers, thresholds, the memo rule and trustlines, and leaves out a missing account', async () => {
    const [usd, long] = [new Asset('usd', bob.publicKey()), new Asset('LONGERCODE', bob.publicKey())];
    const signer = { ed25519PublicKey: bob.publicKey(), weight: 2 };
    await land(await build(alice, [Operation.changeTrust({ asset: usd, limit: '50' })]));
    await land(await build(bob, [pay(alice, '7.5', usd), Operation.setOptions({ setFlags: 1 })]));
    const last = await build(alice, [
      Operation.changeTrust({ asset: long, limit: '9' }),
      Operation.manageData({ name: 'config.memo_required', value: '1' }),
      Operation.setOptions({ signer, masterWeight: 5, lowThreshold: 1, medThreshold: 2, highThreshold: 3 }),
    ]);
    const landed = await land(last);

    const assets = ['XLM', String(usd), String(long), `EUR:${bob.publicKey()}`];
    const view = await ledger.accounts([alice.publicKey(), Keypair.random().publicKey()], assets);
    const free = { buyingLiabilities: 0n, sellingLiabilities: 0n };
    expect(view.asOf).toBe(landed.ledger);
    expect([...view.accounts.values()]).toEqual([
      {
        ...free,
        address: alice.publicKey(),
        balance: 100n * XLM - 400n,
        sequence: BigInt(last.sequence),
        subentries: 4,
        sponsoring: 0,
        sponsored: 0,
        thresholds: { low: 1, medium: 2, high: 3 },
        signers: new Map([
          [alice.publicKey(), 5],
          [bob.publicKey(), 2],
        ]),
        memoRequired: true,
        trustlines: new Map([
          [String(usd), { ...free, balance: 75_000_000n, limit: 50n * XLM, authorized: true }],
          [String(long), { ...free, balance: 0n, limit: 9n * XLM, authorized: false }],
        ]),
      },
    ]);
  });

  it('follows a payment from submission to its ledger', async () => {
    const [payment, rival] = [await build(alice, [pay(bob)]), await build(alice, [pay(bob, '2')])];
    const since = (await ledger.head()).sequence;
    expect(await ledger.submit(payment.toXdr())).toEqual({ status: 'pending' });
    expect(await ledger.submit(payment.toXdr())).toEqual({ status: 'duplicate' });
    expect(await ledger.submit(rival.toXdr())).toEqual({ status: 'try_again_later' });
    expect((await ledger.find(hashOf(payment))).found).toBe(false);
    expect(await whoUsed(payment, since)).toBeNull();
    close();

    const { transaction } = await ledger.find(hashOf(payment));
    expect(transaction).toMatchObject({
      hash: hashOf(payment),
      ledger: since + 1,
      closeTime: clock,
      successful: true,
      feeCharged: 100n,
      resultCode: 'tx_success',
    });
    expect(await whoUsed(rival, since)).toEqual(transaction);
    expect(await ledger.submit(payment.toXdr())).toEqual({ status: 'refused', code: 'tx_bad_seq' });
    expect(await ledger.submit('AAAA')).toEqual({ status: 'refused', code: 'tx_malformed' });
  });

  it('names the first failed operation, and shows that the failure used the sequence', async () => {
    const payment = await build(alice, [pay(bob), pay(Keypair.random()), pay(bob, '1000')]);
    const landed = await land(payment);
    expect(landed).toMatchObject({ successful: false, feeCharged: 300n, resultCode: 'op_no_destination' });
    expect(await whoUsed(payment, landed.ledger)).toEqual(landed);
  });

  it.each([
    ['someone else', 0n],
    ['its own source', 200n],
  ])('knows a payment that %s wrapped in a fee bump', async (payer, feeCharged) => {
    const payment = await build(alice, [pay(bob)]);
    const sponsor = payer === 'someone else' ? bob : alice;
    const bump = TransactionBuilder.buildFeeBumpTransaction(sponsor, '100', payment, PASSPHRASES.sandbox);
    bump.sign(sponsor);
    const landed = await land(bump);
    expect(landed).toMatchObject({
      hash: hashOf(payment),
      successful: true,
      feeCharged,
      resultCode: 'tx_success',
    });
    expect((await ledger.find(hashOf(payment))).transaction).toEqual(landed);
    expect(await whoUsed(payment, landed.ledger)).toEqual(landed);
  });

  it.each([
    ['bumped', (source, sequence) => Operation.bumpSequence({ source, bumpTo: String(sequence + 9n) })],
    ['merged', (source) => Operation.accountMerge({ source, destination: bob.publicKey() })],
  ])('can end an envelope whose account was %s by another transaction', async (_, operation) => {
    await land(await build(alice, [pay(bob)]));
    const since = (await ledger.head()).sequence;
    const maxTime = clock + 3600;
    const ours = await build(alice, [pay(bob)], { maxTime });
    const theirs = await land(
      await build(bob, [operation(ours.source, BigInt(ours.sequence))], { cosigner: alice }),
    );
    expect(theirs.successful).toBe(true);
    close(4000);

    const { searched } = await ledger.find(hashOf(ours));
    if (kind === 'horizonUrl') {
      expect([searched, await whoUsed(ours, since)]).toEqual([null, theirs]);
    } else {
      expect(searched.oldestLedger).toBeLessThanOrEqual(since);
      expect(searched.latestCloseTime).toBeGreaterThan(maxTime);
    }
  });

  it('claims no search of ledgers that the server has forgotten', async () => {
    const payment = await build(alice, [pay(bob)]);
    const landed = await land(payment);
    for (let n = 0; n <= RETENTION; n += 1) close();
    const { found, searched } = await ledger.find(hashOf(payment));
    expect(found).toBe(false);
    expect(searched?.oldestLedger ?? Infinity).toBeGreaterThan(landed.ledger);
    expect(await whoUsed(payment, landed.ledger - 1)).toBeNull();
  });

  it('finds a payment whose submission lost its reply', async () => {
    const payment = await build(alice, [pay(bob)]);
    proxy.intercept(async ({ forward }) => (await forward(), 'drop'));
    await expect(ledger.submit(payment.toXdr())).rejects.toThrow(LedgerUnavailableError);
    proxy.intercept(null);
    close();
    expect((await ledger.find(hashOf(payment))).transaction.successful).toBe(true);
    await ledger.head();
    await ledger.fees();
    await whoUsed(payment, 2);
    await ledger.network();
    const kinds = new Set(proxy.requests.map((request) => request.kind));
    expect([...kinds]).toEqual(['account', 'submit', 'find', 'head', 'fees', 'history', 'other']);
  });

  it('sees an account that friendbot funded, however often it was asked', async () => {
    const key = Keypair.random();
    const closing = setInterval(close, 20);
    try {
      for (let n = 0; n < 2; n += 1)
        await fundByFriendbot({ url: `${served.url}/friendbot` }, key.publicKey());
    } finally {
      clearInterval(closing);
    }
    expect((await read(key)).balance).toBe(10_000n * XLM);
  });
});
