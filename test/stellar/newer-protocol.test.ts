import { randomBytes } from 'node:crypto';
import { Keypair, Operation, StrKey, xdr } from '@stellar/stellar-sdk/base';
import { describe, expect, test } from 'vitest';
import { connectLedger } from '../../lib/stellar/connect.ts';
import { summarizeEnvelope } from '../../lib/stellar/envelope.ts';
import { connectSoroban } from '../../lib/stellar/soroban/client.ts';
import { hashOf, pay, world, XLM } from '../sandbox/world.ts';
import { missingStellarData } from '../support/needs.ts';
import { futureMeta, futureValue, muxedContract, replaced, spliced, words } from './newer-xdr.ts';
import { realTransactions, recorded, rpcResult } from './stub-server.ts';

const URL = 'http://127.0.0.1/rpc';
const answering = (result) => ({ transport: async () => rpcResult(result) });
const ledgerAnswering = (result) => connectLedger({ rpcUrl: URL, ...answering(result) });

function ledgerOn(w, edit) {
  const transport = async (url, init) => {
    const { result } = await (await w.sandbox.fetch(new Request(url, init))).json();
    edit(result);
    return rpcResult(result);
  };
  return connectLedger({ rpcUrl: URL, transport });
}

describe.skipIf(missingStellarData())('the public network’s records', () => {
  /** Each takes a header, and where its consensus value's arm is. */
  const HEADERS = {
    'as recorded': (header) => header,
    'with arm 3': (header, at) => spliced(header, at, 4, words(3, 415, 7)),
    'with arm 4': (header, at) => spliced(header, at, 4, words(4, 415, 7), randomBytes(68)),
    'with an arm and an extension to come': (header, at) =>
      spliced(spliced(header, atob(header).length - 4, 4, words(9), randomBytes(40)), at, 4, words(9, 1)),
  };

  test.each(Object.keys(HEADERS))('a header %s gives its own fee and reserve', async (name) => {
    for (const { sequence, header_xdr } of recorded('horizon/pubnet_ledger_headers').records) {
      const header = xdr.LedgerHeader.fromXdr(header_xdr, 'base64');
      Object.assign(header, { baseFee: 250, baseReserve: 7_000_000 });
      const at = 36 + header.scpValue.toXdr().length - header.scpValue.ext.toXdr().length;
      const headerXdr = HEADERS[name](header.toXdr('base64'), at);
      expect(await ledgerAnswering({ sequence, closeTime: '9', headerXdr }).head()).toEqual({
        sequence,
        closeTime: 9,
        baseFee: 250n,
        baseReserve: 7_000_000n,
      });
    }
  });

  test('metadata of a version to come gives the same net changes, or none are claimed', async () => {
    const net = ({ changes }) => {
      const sums = new Map();
      for (const { asset, amount } of changes) sums.set(asset, (sums.get(asset) ?? 0n) + amount);
      return new Map([...sums].filter(([, amount]) => amount !== 0n));
    };
    let compared = 0;
    for (const line of realTransactions()) {
      const { hash: txHash, ledger, envelope_xdr: envelopeXdr, result_xdr: resultXdr } = line;
      const successful = xdr.TransactionResult.fromXdr(resultXdr, 'base64').result.type.endsWith('Success');
      // Before protocol 23, a call's refund was among the transaction's changes.
      if (!line.result_meta_xdr || !successful || !ledger || !line.result_meta_xdr.startsWith('AAAABA'))
        continue;
      const address = summarizeEnvelope(envelopeXdr).operations[0].source;
      const read = async (resultMetaXdr) => {
        const record = { status: 'SUCCESS', txHash, ledger, createdAt: 1, applicationOrder: 1 };
        const transactions = [{ ...record, envelopeXdr, resultXdr, resultMetaXdr }];
        const server = ledgerAnswering({ transactions, latestLedger: ledger, cursor: '1' });
        return (await server.history([{ address, after: ledger - 1, through: ledger }], () => false))[0]
          .transactions[0];
      };
      const [now, later] = [await read(line.result_meta_xdr), await read(futureMeta(line.result_meta_xdr))];
      if (!later) continue;
      expect(net(later), txHash).toEqual(net(now));
      compared += net(now).size;
    }
    expect(compared).toBeGreaterThan(50);
  });
});

test('a header that has nothing in common with today’s stops nothing', async () => {
  const head = await ledgerAnswering({ sequence: 8, closeTime: '9', headerXdr: 'AAAAKA==' }).head();
  expect(head).toEqual({ sequence: 8, closeTime: 9, baseFee: 100n, baseReserve: 5_000_000n });
});

test('the sandbox serves protocol 30’s headers, which differ from 27’s only in the consensus value', async () => {
  const [w, old] = [world(), world({ protocolVersion: 27 })];
  for (const { close, sandbox } of [w, old]) {
    close();
    sandbox.skip(1);
  }
  expect((await w.get('/')).current_protocol_version).toBe(30);
  expect((await w.rpc('getNetwork')).result.protocolVersion).toBe(30);
  for (const [ledger, arm, length] of [
    [2, 3, 116],
    [3, 4, 184],
  ]) {
    const forms = async ({ get, rpc }) => {
      const [{ headerXdr, metadataXdr }] = (await rpc('getLedgers', { startLedger: ledger })).result.ledgers;
      return [(await get(`/ledgers/${ledger}`)).header_xdr, headerXdr, metadataXdr];
    };
    const [served, before] = [await forms(w), await forms(old)];
    for (const [form, at] of [0, 32, 40].entries()) {
      const bytes = Buffer.from(served[form], 'base64');
      expect([bytes.readInt32BE(at), bytes.readInt32BE(at + 80)]).toEqual([30, arm]);
      expect(bytes.readBigUInt64BE(at + 84)).toBe(BigInt(w.now() * 1000));
      expect(spliced(spliced(served[form], at + 80, length, words(0)), at, 4, words(27))).toBe(before[form]);
    }
  }
});

test('an account with a signer of a kind to come is read, and shows one signer more', async () => {
  const w = world();
  const [alice, signer] = [w.account(), Keypair.random()];
  await w.run(alice, Operation.setOptions({ signer: { ed25519PublicKey: signer.publicKey(), weight: 1 } }));
  const ledger = ledgerOn(w, ({ entries: [entry] }) => {
    entry.xdr = replaced(
      entry.xdr,
      Buffer.concat([words(0), signer.rawPublicKey()]),
      words(7),
      randomBytes(96),
    );
  });
  const account = (await ledger.accounts([alice.publicKey()], [])).accounts.get(alice.publicKey());
  expect(account.balance).toBe(100n * XLM - 100n);
  expect([...account.signers.values()]).toEqual([255, 1]);
});

test('an operation’s result to come still gives the transaction’s', async () => {
  const w = world();
  const tx = await w.build(w.account(), pay(w.account(), '5000'));
  await w.settle(tx);
  const ledger = ledgerOn(
    w,
    (found) => (found.resultXdr = spliced(found.resultXdr, 24, 4, words(0xffffff00))),
  );
  const { transaction } = await ledger.find(hashOf(tx));
  expect(transaction).toMatchObject({ successful: false, resultCode: 'tx_failed', feeCharged: 100n });
});

test('a contract cannot forge a debit in metadata that cannot be decoded', async () => {
  const w = world();
  const [alice, bob] = [w.account(), w.account()];
  const contract = StrKey.encodeContract(randomBytes(32));
  const call = await w.build(bob, Operation.invokeContractFunction({ contract, function: 'f', args: [] }));
  await w.run(bob, pay(w.account()));
  const entry = (change, balance) => [words(change, 2, 0, 0), alice.rawPublicKey(), words(0, balance)];
  const forged = xdr.ScVal.scvBytes(Buffer.concat([...entry(3, 500), ...entry(1, 0)])).toXdr();
  const ledger = ledgerOn(w, ({ transactions: [record] }) => {
    record.envelopeXdr = call.toXdr();
    record.resultMetaXdr = spliced(futureMeta(record.resultMetaXdr), 12, 0, forged);
  });
  const [history] = await ledger.history([{ address: alice.publicKey(), after: 1, through: 2 }], () => false);
  expect(history).toMatchObject({ through: 2, transactions: [] });
});

describe('a simulation', () => {
  const call = { contractId: StrKey.encodeContract(randomBytes(32)), function: 'f', args: [] };
  const transactionData = Buffer.alloc(32).toString('base64');
  const simulate = (result) =>
    connectSoroban(URL, answering({ latestLedger: 5, transactionData, results: [result] })).simulate(
      call,
      Keypair.random().publicKey(),
    );

  test.each([muxedContract, futureValue])('may return a value that is new: %#', async (value) => {
    expect(await simulate({ xdr: value().toString('base64') })).toMatchObject({ ok: true });
  });

  test('that would have a W… address signed fails, and says why', async () => {
    const entry = Buffer.concat([words(0, 0, 1), randomBytes(32), words(0, 1), muxedContract(), words(0)]);
    expect(await simulate({ xdr: 'AAAAAQ==', auth: [entry.toString('base64')] })).toMatchObject({
      ok: false,
      error: expect.stringContaining('this build cannot sign'),
    });
  });
});
