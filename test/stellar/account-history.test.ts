import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  Address,
  Asset,
  Keypair,
  Memo,
  Operation,
  StrKey,
  TransactionBuilder,
  xdr,
} from '@stellar/stellar-sdk/base';
import { describe, expect, test } from 'vitest';
import { SANDBOX_PASSPHRASE } from '../../lib/sandbox/index.ts';
import { accountPart } from '../../lib/stellar/account-part.ts';
import { connectLedger } from '../../lib/stellar/connect.ts';
import { summarizeEnvelope } from '../../lib/stellar/envelope.ts';
import { toAccountTransaction } from '../../lib/stellar/rpc/history.ts';
import { bump, hashOf, pay, world, XLM } from '../sandbox/world.ts';
import { missingStellarData, STELLAR_DATA } from '../support/needs.ts';
import { callOperation, scVal } from '../support/soroban.ts';
import { muxed } from '../support/stellar.ts';

const URLS = { horizon: { horizonUrl: 'http://127.0.0.1' }, rpc: { rpcUrl: 'http://127.0.0.1/rpc' } };

function connect(w, server, edit = (_, body) => body) {
  const transport = async (url, init) => {
    const response = await w.sandbox.fetch(new Request(url, init));
    return Response.json(edit(new URL(url), await response.json()), { status: response.status });
  };
  const ledger = connectLedger({ ...URLS[server], transport });
  return async (keys, after = 0, enough = () => false) => {
    const through = (await ledger.head()).sequence;
    return (await ledger.history([{ address: keys.publicKey(), after, through }], enough))[0];
  };
}

describe.each(['horizon', 'rpc'])('on %s', (server) => {
  test('it gives each change, with its counterparty, and only the fees that the account paid', async () => {
    const w = world();
    const [alice, bob, issuer] = [Keypair.random(), w.account(1000n * XLM), w.account()];
    const [a, b, i] = [alice, bob, issuer].map((keys) => keys.publicKey());
    const usd = new Asset('USD', i);
    await w.run(bob, Operation.createAccount({ destination: a, startingBalance: '50' }));
    await w.run(alice, Operation.changeTrust({ asset: usd }));
    await w.run(issuer, pay(muxed(a, 7), '9', usd), { memo: Memo.text('a\0b') });
    await w.run(bob, pay(muxed(b, 3), '2', undefined, alice), { signers: [bob, alice], memo: Memo.id('5') });
    await w.run(alice, pay(bob, '5000'));
    await w.run(bob, pay(alice, '5000'));
    const inner = await w.build(alice, [pay(issuer, '9', usd), pay(alice), pay(bob, '3')]);
    await w.settle(bump(inner, bob, 100));
    await w.run(alice, [
      Operation.changeTrust({ asset: usd, limit: '0' }),
      Operation.accountMerge({ destination: b }),
    ]);

    const { transactions } = await connect(w, server)(alice);
    const change = (amount, counterparty, asset = 'XLM') => ({ asset, amount, counterparty });
    expect(transactions).toMatchObject([
      { feePaid: 0n, signed: false, changes: [change(50n * XLM, b)] },
      { feePaid: 100n, signed: true, changes: [] },
      { memo: { type: 'text', value: 'a\uFFFDb' }, changes: [change(9n * XLM, i, `USD:${i}`)] },
      {
        feePaid: 0n,
        feeCharged: 100n,
        signed: true,
        memo: { type: 'id', value: '5' },
        changes: [change(-2n * XLM, muxed(b, 3))],
      },
      { successful: false, resultCode: 'op_underfunded', feePaid: 100n, changes: [] },
      { hash: hashOf(inner), feePaid: 0n, changes: [change(-9n * XLM, i, `USD:${i}`), change(-3n * XLM, b)] },
      { feePaid: 200n, changes: [change(-45n * XLM + 400n, b)] },
    ]);
  });

  test('told to stop, it ends on a whole ledger, and goes on from there', async () => {
    const w = world();
    const alice = w.account();
    const senders = Array.from({ length: 70 }, () => w.account());
    for (let ledger = 0; ledger < 3; ledger++) {
      for (const sender of senders) await w.send(await w.build(sender, [pay(alice), pay(alice)]));
      w.close();
    }
    const read = connect(w, server);
    const counts = [];
    for (let after = 1; after < 4;) {
      const history = await read(alice, after, () => true);
      expect(history.transactions).toHaveLength(70 * (history.through - after));
      expect(history.transactions.every(({ changes }) => changes.length === 2)).toBe(true);
      counts.push(history.through - after);
      after = history.through;
    }
    expect(counts.length).toBeGreaterThan(1);
    expect((await read(alice)).transactions).toHaveLength(210);
  });

  test('it says where the server’s history begins', async () => {
    const w = world({ retentionLedgers: 5 });
    const [alice, bob] = [w.account(), w.account()];
    await w.run(bob, pay(alice, '1'));
    w.close(10);
    await w.run(bob, pay(alice, '2'));
    const history = await connect(w, server)(alice);
    expect(history.oldestLedger).toBeGreaterThan(2);
    expect(history.transactions.map(({ changes }) => changes[0].amount)).toEqual([2n * XLM]);
  });
});

test('dust sent to five accounts costs Horizon no more pages than dust sent to one', async () => {
  const { sandbox } = world();
  let pages = 0;
  const transport = async (url, init) => {
    const { pathname, searchParams } = new URL(url);
    if (pathname === '/') return Response.json({ history_elder_ledger: 1, history_latest_ledger: 1000 });
    if (!pathname.endsWith('/effects')) return sandbox.fetch(new Request(url, init));
    pages += 1;
    const ledger = (BigInt(searchParams.get('cursor').split('-')[0]) >> 32n) + 1n;
    const records = Array.from({ length: 200 }, (_, index) => ({
      paging_token: `${(ledger << 32n) + 4097n}-${index}`,
      type: 'claimable_balance_claimant_created',
    }));
    return Response.json({ _embedded: { records } });
  };
  const ledger = connectLedger({ ...URLS.horizon, transport });
  const spans = Array.from({ length: 5 }, () => ({
    address: Keypair.random().publicKey(),
    after: 1,
    through: 1000,
  }));
  await ledger.history(spans.slice(0, 1), () => false);
  const forOne = pages;
  const histories = await ledger.history(spans, () => false);
  expect(pages - forOne).toBeLessThanOrEqual(forOne + 4);
  for (const { through } of histories) expect(through).toBeGreaterThan(1);
});

describe('Horizon’s effects that the sandbox never makes', () => {
  const issuer = Keypair.random().publicKey();
  const usd = { asset_code: 'USD', asset_issuer: issuer };
  const trade = {
    type: 'trade',
    sold_amount: '1.0',
    bought_amount: '4.0',
    bought_asset_code: 'USD',
    bought_asset_issuer: issuer,
  };
  const reserves = [
    { asset: 'native', amount: '1.0' },
    { asset: `USD:${issuer}`, amount: '4.0' },
  ];

  async function changesFor(effects, { operation, listed = true } = {}) {
    const w = world();
    const [alice, bob] = [w.account(), w.account()];
    const envelope = operation && (await w.build(alice, operation)).toXdr();
    await w.run(bob, pay(alice));
    const read = connect(w, 'horizon', ({ pathname }, body) => {
      const [record] = body._embedded?.records ?? [];
      const page = (records) => ({ _embedded: { records } });
      if (pathname.endsWith('/effects'))
        return page(effects.map((effect) => ({ paging_token: record.paging_token, ...effect })));
      if (!/\w\/transactions$/.test(pathname)) return body;
      return page(listed ? [{ ...record, envelope_xdr: envelope ?? record.envelope_xdr }] : []);
    });
    return (await read(alice)).transactions.flatMap(({ changes }) =>
      changes.map(({ asset, amount }) => `${amount / XLM} ${asset.slice(0, 3)}`),
    );
  }

  test('an offer that is taken counts, though the account’s list lacks the transaction', async () => {
    expect(await changesFor([trade], { listed: false })).toEqual(['4 USD', '-1 XLM']);
  });

  test('the trades on a path are not the sender’s', async () => {
    const operation = Operation.pathPaymentStrictSend({
      sendAsset: Asset.native(),
      sendAmount: '1',
      destination: issuer,
      destAsset: new Asset('USD', issuer),
      destMin: '1',
    });
    expect(await changesFor([{ type: 'account_debited', amount: '1.0' }, trade], { operation })).toEqual([
      '-1 XLM',
    ]);
  });

  test('pools, clawbacks, and an account that a contract transfer creates', async () => {
    expect(await changesFor([{ type: 'liquidity_pool_deposited', reserves_deposited: reserves }])).toEqual([
      '-1 XLM',
      '-4 USD',
    ]);
    expect(await changesFor([{ type: 'liquidity_pool_withdrew', reserves_received: reserves }])).toEqual([
      '1 XLM',
      '4 USD',
    ]);
    expect(await changesFor([{ type: 'account_debited', amount: '4.0', ...usd }])).toEqual(['-4 USD']);
    const created = [
      { type: 'account_credited', amount: '2.0' },
      { type: 'account_created', starting_balance: '2.0' },
    ];
    expect(await changesFor(created)).toEqual(['2 XLM']);
  });
});

test('no address or name in a stranger’s contract call stops the reading', async () => {
  const w = world();
  const [alice, bob] = [w.account(), w.account()];
  const key = Buffer.from(alice.rawPublicKey()).toString('hex');
  // An account, a contract, a muxed account, a claimable balance and a pool.
  const kinds = ['0000000000000000', '00000001', '000000020000000000000007', '0000000300000000', '00000004'];
  for (const address of kinds.map((kind) => xdr.ScAddress.fromXdr(kind + key, 'hex'))) {
    for (const functionName of ['transfer', Buffer.from([0xff, 0, 0xc3])]) {
      const args = [xdr.ScVal.scvAddress(address), xdr.ScVal.scvAddress(address)];
      const call = new xdr.InvokeContractArgs({ contractAddress: address, functionName, args });
      const hostFunction = xdr.HostFunction.hostFunctionTypeInvokeContract(call);
      const body = xdr.OperationBody.invokeHostFunction(
        new xdr.InvokeHostFunctionOp({ hostFunction, auth: [] }),
      );
      const tx = await w.build(bob, new xdr.Operation({ sourceAccount: null, body }));
      const part = accountPart(alice.publicKey(), { envelopeXdr: tx.toXdr(), successful: true }, () => [
        { operation: 0, asset: 'XLM', amount: 1n },
      ]);
      expect(part).toMatchObject({ signed: false, changes: [{ amount: 1n }] });
    }
  }
});

test('only an asset’s own contract is believed about a clawback', async () => {
  const w = world();
  const [alice, issuer] = [w.account(), w.account()];
  const usd = new Asset('USD', issuer.publicKey());
  const impostor = StrKey.encodeContract(Buffer.alloc(32, 7));
  const call = await w.build(issuer, callOperation(impostor, 'run'));
  const changesBy = (contract, asset) => {
    const ext = xdr.ExtensionPoint.v0();
    const topics = [xdr.ScVal.scvSymbol('clawback'), scVal(alice), xdr.ScVal.scvString(asset)];
    const event = new xdr.ContractEvent({
      ext,
      contractId: new Address(contract).toScAddress().value,
      type: xdr.ContractEventType.contract,
      body: xdr.ContractEventBody.v0(new xdr.ContractEventV0({ topics, data: scVal(5n) })),
    });
    const operations = [new xdr.OperationMetaV2({ ext, changes: [], events: [event] })];
    const rest = {
      txChangesBefore: [],
      txChangesAfter: [],
      sorobanMeta: null,
      events: [],
      diagnosticEvents: [],
    };
    const meta = xdr.TransactionMeta.v4(new xdr.TransactionMetaV4({ ext, operations, ...rest }));
    const record = {
      status: 'SUCCESS',
      envelopeXdr: call.toXdr(),
      resultXdr: '',
      resultMetaXdr: meta.toXdr('base64'),
    };
    return toAccountTransaction(record, alice.publicKey(), SANDBOX_PASSPHRASE).changes;
  };
  expect(changesBy(usd.contractId(SANDBOX_PASSPHRASE), String(usd))).toContainEqual(
    expect.objectContaining({ amount: -5n, cause: 'clawback' }),
  );
  expect(changesBy(impostor, String(usd))).toEqual([]);
  expect(changesBy(impostor, impostor)).toEqual([]);
});

test('one account that Horizon cannot answer for holds up no other', async () => {
  const w = world();
  const [broken, sound] = [w.account().publicKey(), w.account().publicKey()];
  w.close();
  const transport = async (url, init) =>
    url.includes(broken) ? new Response('', { status: 500 }) : w.sandbox.fetch(new Request(url, init));
  const ledger = connectLedger({ ...URLS.horizon, transport });
  const read = (...addresses) =>
    ledger.history(
      addresses.map((address) => ({ address, after: 1, through: 2 })),
      () => false,
    );
  expect(await read(broken, sound)).toMatchObject([{ address: sound, through: 2 }]);
  await expect(read(broken)).rejects.toThrow('HTTP 500');
});

test.skipIf(missingStellarData())(
  'real transactions: the changes in their metadata are what their operations say',
  () => {
    const lines = readFileSync(join(STELLAR_DATA, 'transactions.jsonl'), 'utf8').trim().split('\n');
    const seen = { payments: 0, nonces: 0 };
    for (const line of lines.map((text) => JSON.parse(text))) {
      const successful = xdr.TransactionResult.fromXdr(line.result_xdr, 'base64').result.type.endsWith(
        'Success',
      );
      const record = {
        status: successful ? 'SUCCESS' : 'FAILED',
        txHash: line.hash,
        envelopeXdr: line.envelope_xdr,
        resultXdr: line.result_xdr,
        resultMetaXdr: line.result_meta_xdr ?? '',
      };
      const { operations } = summarizeEnvelope(line.envelope_xdr);
      const [{ source, body }] = operations;
      const own = toAccountTransaction(record, source, SANDBOX_PASSPHRASE);
      if (!successful) expect(own.changes).toEqual([]);
      if (!successful || operations.length > 1) continue;

      for (const { credentials } of body.type === 'invokeHostFunction' ? body.value.auth : []) {
        if (
          credentials.type !== 'sorobanCredentialsAddress' ||
          credentials.address.address.type !== 'scAddressTypeAccount'
        )
          continue;
        const signer = new Keypair({
          type: 'ed25519',
          publicKey: credentials.address.address.accountId.ed25519.toBytes(),
        });
        const part = accountPart(signer.publicKey(), { ...record, successful }, () => []);
        expect(part.nonces).toContain(credentials.address.nonce);
        seen.nonces++;
      }
      if (body.type !== 'payment' || !line.result_meta_xdr) continue;
      const parsed = TransactionBuilder.fromXdr(line.envelope_xdr, 'any');
      const [{ asset, destination }] = (parsed.innerTransaction ?? parsed).operations;
      if (destination === source || asset.issuer === source) continue;
      const name = asset.isNative() ? 'XLM' : asset.toString();
      expect(own.changes).toEqual([{ asset: name, amount: -body.value.amount, counterparty: destination }]);
      seen.payments++;
    }
    expect(seen.payments).toBeGreaterThan(20);
    expect(seen.nonces).toBeGreaterThan(0);
  },
);
