import { Keypair, StrKey, TransactionBuilder, xdr } from '@stellar/stellar-sdk/base';
import { describe, expect, it } from 'vitest';
import { connectLedger } from '../../lib/stellar/connect.ts';
import { LedgerUnavailableError } from '../../lib/stellar/ledger.ts';
import { PASSPHRASES } from '../../lib/core/networks.ts';
import { missingStellarData } from '../support/needs.ts';
import { json, recorded, rpcResult, stubServer } from './stub-server.ts';

const ADDRESS = Keypair.random().publicKey();
const HASH = 'ab'.repeat(32);
const resultOf = (file) => recorded(`rpc/${file}`).result;

/** Answers each method with its entry in `results`, which a test may change as it goes. */
async function serving(results) {
  const { url, requests } = await stubServer(({ rpc }) => rpcResult(results[rpc.method]));
  return {
    ledger: connectLedger({ rpcUrl: url }),
    methods: () => requests.map(({ rpc }) => rpc.method),
    requests,
  };
}

async function replaying(file, edit = {}) {
  const result = { ...resultOf(file), ...edit };
  return { ...(await serving({ [file.split('_')[0]]: result })), result };
}

describe.skipIf(missingStellarData())("Stellar RPC's real replies", () => {
  it.each(['getNetwork', 'getNetwork_docs_testnet', 'getNetwork_docs_futurenet'])('%s', async (file) => {
    const { ledger, result } = await replaying(file);
    const protocolVersion = Number(result.protocolVersion);
    expect(await ledger.network()).toEqual({ passphrase: result.passphrase, protocolVersion });
  });

  it.each(['getFeeStats', 'getFeeStats_docs'])('%s', async (file) => {
    expect(await (await replaying(file)).ledger.fees()).toEqual({ goingRate: 100n });
  });

  it.each([
    ['getLatestLedger', 1283415, 1772416629],
    ['getLatestLedger_docs', 3730795, 1784671645],
  ])('%s', async (file, sequence, closeTime) => {
    const { ledger } = await replaying(file);
    expect(await ledger.head()).toEqual({ sequence, closeTime, baseFee: 100n, baseReserve: 5_000_000n });
  });

  it('polls the head with getHealth, and rereads the settings now and then', async () => {
    const results = {
      getLatestLedger: resultOf('getLatestLedger_docs'),
      getHealth: resultOf('getHealth_docs'),
    };
    const { ledger, methods } = await serving(results);
    await ledger.head();
    expect(await ledger.head()).toMatchObject({ sequence: 3730763, closeTime: 1784671485, baseFee: 100n });
    expect(methods()).toEqual(['getLatestLedger', 'getHealth']);
    results.getHealth.latestLedger += 1000;
    await ledger.head();
    expect(methods().slice(2)).toEqual(['getHealth', 'getLatestLedger']);
  });

  it('reads each ledger once from a server whose getHealth has no close time', async () => {
    const getHealth = { ...resultOf('getHealth'), latestLedger: 1283415 };
    const { ledger, methods } = await serving({ getLatestLedger: resultOf('getLatestLedger'), getHealth });
    expect(await ledger.head()).toEqual(await ledger.head());
    getHealth.latestLedger += 1;
    await ledger.head();
    expect(methods()).toEqual(['getLatestLedger', 'getHealth', 'getHealth', 'getLatestLedger']);
  });

  it('an account', async () => {
    const { ledger, result } = await replaying('getLedgerEntries_account');
    const address = StrKey.encodeEd25519PublicKey(Buffer.from(result.entries[0].key, 'base64').subarray(8));
    const view = await ledger.accounts([address], []);
    expect(view.asOf).toBe(108023);
    expect(view.accounts.get(address)).toMatchObject({
      balance: 99999561833n,
      sequence: 3418793967628n,
      signers: new Map([[address, 1]]),
      memoRequired: false,
    });
    await expect(ledger.accounts([ADDRESS], [])).rejects.toThrow(/other ledger entries/);
    result.entries[0].xdr = 'AAAA';
    await expect(ledger.accounts([address], [])).rejects.toThrow(/cannot be decoded/);
  });

  it.each(['getLedgerEntries_account_not_found', 'getLedgerEntries_none'])('%s', async (file) => {
    const { ledger, result } = await replaying(file);
    expect(await ledger.accounts([ADDRESS], [])).toEqual({
      asOf: Number(result.latestLedger),
      accounts: new Map(),
      changedAt: new Map(),
    });
    expect(await ledger.findBySequence(ADDRESS, 1n, 1)).toBeNull();
  });

  it.each([
    ['pending', { status: 'pending' }],
    ['duplicate', { status: 'duplicate' }],
    ['try_again_later', { status: 'try_again_later' }],
    ['error', { status: 'refused', code: expect.stringMatching(/^(tx|op)_/) }],
  ])('sendTransaction: %s', async (name, expected) => {
    for (const file of [`sendTransaction_${name}`, `sendTransaction_docs_${name}`]) {
      expect(await (await replaying(file)).ledger.submit('AAAA')).toEqual(expected);
    }
  });

  it.each(['success', 'failed', 'docs_successful', 'docs_failed'])('getTransaction: %s', async (name) => {
    const { ledger, result } = await replaying(`getTransaction_${name}`);
    expect((await ledger.find(result.txHash)).transaction).toMatchObject({
      ledger: Number(result.ledger),
      closeTime: Number(result.createdAt),
      successful: result.status === 'SUCCESS',
      resultXdr: result.resultXdr,
    });
    await expect(ledger.find(HASH)).rejects.toThrow(/another transaction/);
  });

  it.each(['AAAA', 'not base64', null])('keeps the outcome when the result is %j', async (resultXdr) => {
    const { ledger, result } = await replaying('getTransaction_success', {
      resultXdr,
      envelopeXdr: resultXdr,
    });
    const expected = { hash: result.txHash, successful: true, resultCode: 'unknown' };
    expect((await ledger.find(result.txHash)).transaction).toMatchObject(expected);
  });

  it('a not-found answer states what it searched, for its own hash only', async () => {
    const { ledger, result } = await replaying('getTransaction_docs_not_found');
    const searched = { oldestLedger: 2538660, latestCloseTime: 1700086455 };
    expect(await ledger.find(result.txHash)).toEqual({ found: false, searched });
    await expect(ledger.find(HASH)).rejects.toThrow(/another transaction/);
  });

  it.each([
    ['names no hash', {}],
    ['comes from an empty database', { txHash: HASH, oldestLedger: 0 }],
    ['has no close time', { txHash: HASH, latestLedgerCloseTime: undefined }],
  ])('a not-found answer that %s proves nothing', async (_, edit) => {
    const { ledger } = await replaying('getTransaction_not_found', edit);
    expect(await ledger.find(HASH)).toEqual({ found: false, searched: null });
  });

  it('a JSON-RPC error', async () => {
    const { url } = await stubServer(() => json(recorded('rpc/jsonrpc_error')));
    const ledger = connectLedger({ rpcUrl: url });
    await expect(ledger.find(HASH)).rejects.toThrow(/getTransaction with error -32602/);
    await expect(ledger.accounts([ADDRESS], [])).rejects.toThrow(LedgerUnavailableError);
    expect(await ledger.submit('AAAA')).toEqual({ status: 'refused', code: 'tx_malformed' });
  });

  /** A server whose account entry says that `applied` was its latest transaction. */
  function tracing(applied, answerPage) {
    const outer = TransactionBuilder.fromXdr(applied.envelopeXdr, PASSPHRASES.testnet);
    const inner = outer.innerTransaction ?? outer;
    const entry = xdr.LedgerEntryData.fromXdr(resultOf('getLedgerEntries_account').entries[0].xdr, 'base64');
    entry.account.seqNum = BigInt(inner.sequence);
    entry.account.ext.v1.ext.v2.ext.v3.seqLedger = applied.ledger;
    const hash = outer.innerTransaction ? Buffer.from(inner.hash()).toString('hex') : applied.txHash;
    const trace = async () => {
      const { url } = await stubServer(({ rpc: { method, params } }) =>
        method === 'getTransactions'
          ? answerPage(params)
          : rpcResult({
              latestLedger: 1,
              entries: [{ key: params.keys[0], xdr: entry.toXdr('base64'), lastModifiedLedgerSeq: 1 }],
            }),
      );
      return connectLedger({ rpcUrl: url }).findBySequence(inner.source, BigInt(inner.sequence), 1);
    };
    return { hash, trace };
  }

  it.each(['getTransactions', 'getTransactions_docs'])('%s', async (file) => {
    const page = resultOf(file);
    for (const applied of page.transactions) {
      const { hash, trace } = tracing(applied, () => rpcResult(page));
      expect(await trace()).toMatchObject({ hash, successful: applied.status === 'SUCCESS' });
    }
  });

  it('pages through a busy ledger, but not for ever', async () => {
    const [filler, applied] = resultOf('getTransactions').transactions;
    const full = { transactions: Array(200).fill({ ...filler, resultMetaXdr: '' }), cursor: '42' };
    const second = tracing(applied, ({ pagination }) =>
      rpcResult(pagination.cursor === '42' ? { transactions: [applied], cursor: '43' } : full),
    );
    expect((await second.trace()).hash).toBe(applied.txHash);
    expect(await tracing(applied, () => rpcResult(full)).trace()).toBeNull();
  });

  it('shows no transaction that failed the sequence check, nor one outside its history', async () => {
    const [applied] = resultOf('getTransactions').transactions;
    const transactions = [
      { ...applied, resultXdr: recorded('horizon/submit_async_400_error').error_result_xdr },
    ];
    expect(await tracing(applied, () => rpcResult({ transactions, cursor: '1' })).trace()).toBeNull();
    expect(await tracing(applied, () => json({ error: { code: -32600 } })).trace()).toBeNull();
  });
});
