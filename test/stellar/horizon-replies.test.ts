import { Keypair } from '@stellar/stellar-sdk/base';
import { describe, expect, it } from 'vitest';
import { connectLedger } from '../../lib/stellar/connect.ts';
import { fundByFriendbot } from '../../lib/stellar/friendbot.ts';
import { LedgerUnavailableError } from '../../lib/stellar/ledger.ts';
import { PASSPHRASES } from '../../lib/core/networks.ts';
import { missingStellarData } from '../support/needs.ts';
import { json, recorded, stubServer } from './stub-server.ts';

const ADDRESS = Keypair.random().publicKey();
const HASH = 'ab'.repeat(32);
const statusOf = (file) => Number(/_(\d{3})_/.exec(file)?.[1] ?? 200);

async function replaying(file, { headers = {}, edit = {} } = {}) {
  const body = { ...recorded(`horizon/${file}`), ...edit };
  const { url, requests } = await stubServer(() => json(body, statusOf(file), headers));
  return { ledger: connectLedger({ horizonUrl: url }), body, url, requests };
}

describe.skipIf(missingStellarData())("Horizon's real replies", () => {
  it('root', async () => {
    const { ledger } = await replaying('root');
    expect(await ledger.network()).toEqual({ passphrase: PASSPHRASES.pubnet, protocolVersion: 21 });
  });

  it('ledgers', async () => {
    const { ledger, body } = await replaying('page_ledgers');
    const [{ sequence, closed_at }] = body._embedded.records;
    const closeTime = Date.parse(closed_at) / 1000;
    expect(await ledger.head()).toEqual({ sequence, closeTime, baseFee: 100n, baseReserve: 100_000_000n });
  });

  it('fee statistics', async () => {
    expect(await (await replaying('fee_stats')).ledger.fees()).toEqual({ goingRate: 100n });
  });

  it('an account with liabilities, a frozen trustline and a disabled master key', async () => {
    const { ledger, body } = await replaying('account_trustlines_data_two_signers', {
      headers: { 'Latest-Ledger': '1600' },
    });
    const view = await ledger.accounts([body.id], []);
    expect(view.asOf).toBe(1600);
    expect(view.accounts.get(body.id)).toEqual({
      address: body.id,
      sequence: 6674379177987n,
      balance: 200000300n,
      buyingLiabilities: 51234567n,
      sellingLiabilities: 17654321n,
      subentries: 0,
      sponsoring: 0,
      sponsored: 0,
      thresholds: { low: 10, medium: 20, high: 30 },
      signers: new Map([
        [body.id, 0],
        [body.signers[1].key, 1],
      ]),
      memoRequired: false,
      trustlines: new Map([
        [
          `ABC:${body.balances[0].asset_issuer}`,
          {
            balance: 10010000000n,
            limit: 120004775807n,
            buyingLiabilities: 1001234567n,
            sellingLiabilities: 1007654321n,
            authorized: false,
          },
        ],
      ]),
    });
  });

  it.each(['account_docs', 'account_trustlines_liabilities_sponsorships_data_signers'])(
    '%s',
    async (file) => {
      const { ledger, body } = await replaying(file);
      const view = await ledger.accounts([body.id], []);
      expect(view.asOf).toBeNull();
      const account = view.accounts.get(body.id);
      expect(account).toMatchObject({
        sequence: BigInt(body.sequence),
        subentries: body.subentry_count,
        sponsoring: body.num_sponsoring,
        sponsored: body.num_sponsored,
      });
      expect(account.trustlines.size).toBe(body.balances.filter((line) => line.asset_code).length);
      await expect(ledger.accounts([ADDRESS], [])).rejects.toThrow(/another account/);
    },
  );

  it('a damaged trustline is an error, not a missing trustline', async () => {
    const { balances } = recorded('horizon/account_docs');
    balances[0].balance = 'lots';
    const { ledger, body } = await replaying('account_docs', { edit: { balances } });
    await expect(ledger.accounts([body.id], [])).rejects.toThrow(LedgerUnavailableError);
  });

  it('not found', async () => {
    const { ledger } = await replaying('problem_404_not_found', { headers: { 'Latest-Ledger': '7' } });
    expect(await ledger.accounts([ADDRESS], [])).toEqual({
      asOf: 7,
      accounts: new Map(),
      changedAt: new Map(),
    });
    expect(await ledger.find(HASH)).toEqual({ found: false, searched: null });
    expect(await ledger.findBySequence(ADDRESS, 1n, 1)).toBeNull();
    await expect(ledger.submit('AAAA')).rejects.toThrow(LedgerUnavailableError);
  });

  it.each([
    ['transaction_success', /^tx_success$/],
    ['transaction_text_memo', /^tx_success$/],
    ['transaction_muxed', /^tx_success$/],
    ['transaction_failed', /^op_/],
  ])('%s', async (file, code) => {
    const { ledger, body } = await replaying(file);
    expect((await ledger.find(body.hash)).transaction).toMatchObject({
      ledger: body.ledger,
      closeTime: Date.parse(body.created_at) / 1000,
      successful: body.successful,
      resultCode: expect.stringMatching(code),
      resultXdr: body.result_xdr,
    });
    await expect(ledger.find(HASH)).rejects.toThrow(/another transaction/);
  });

  it.each(['transaction_fee_bump', 'transaction_fee_bump_2'])('%s, by either hash', async (file) => {
    const { ledger, body } = await replaying(file);
    const { hash } = body.inner_transaction;
    for (const asked of [body.hash, hash]) {
      expect((await ledger.find(asked)).transaction).toMatchObject({ hash, feeCharged: 0n });
    }
  });

  it.each(['AAAA', 'not base64', null])('keeps the outcome when the result is %j', async (result_xdr) => {
    const { ledger, body } = await replaying('transaction_success', { edit: { result_xdr } });
    expect((await ledger.find(body.hash)).transaction).toMatchObject({
      successful: true,
      feeCharged: BigInt(body.fee_charged),
      resultCode: 'unknown',
    });
  });

  it('a page of transactions', async () => {
    const { ledger, body } = await replaying('page_transactions');
    for (const record of body._embedded.records) {
      const sequence = BigInt(record.source_account_sequence);
      const found = await ledger.findBySequence(record.source_account, sequence, record.ledger);
      expect(found.hash).toBe((record.inner_transaction ?? record).hash);
      expect(await ledger.findBySequence(ADDRESS, sequence, record.ledger)).toBeNull();
    }
  });

  it('history that is gone', async () => {
    const { ledger } = await replaying('problem_410_before_history');
    expect(await ledger.findBySequence(ADDRESS, 1n, 1)).toBeNull();
  });

  it.each([
    ['submit_async_201_pending', { status: 'pending' }],
    ['submit_async_409_duplicate', { status: 'duplicate' }],
    ['submit_async_503_try_again_later', { status: 'try_again_later' }],
    ['submit_async_400_error', { status: 'refused', code: 'tx_bad_seq' }],
    ['submit_async_400_malformed', { status: 'refused', code: 'tx_malformed' }],
    ['submit_400_transaction_malformed', { status: 'refused', code: 'tx_malformed' }],
  ])('%s', async (file, expected) => {
    const { ledger, requests } = await replaying(file);
    expect(await ledger.submit('a+b/c=')).toEqual(expected);
    expect(requests).toMatchObject([{ url: { pathname: '/transactions_async' }, body: 'tx=a%2Bb%2Fc%3D' }]);
  });

  it.each([
    'submit_async_403_submission_disabled',
    'submit_async_500_exception',
    'submit_async_500_failed',
    'submit_async_500_invalid_status',
    'submit_async_503_history_dbstale',
    'submit_504_timeout',
    'problem_400_bad_request',
    'problem_429_rate_limit_exceeded',
    'problem_503_stale_history',
  ])('%s says nothing', async (file) => {
    const { ledger } = await replaying(file);
    await expect(ledger.submit('AAAA')).rejects.toThrow(LedgerUnavailableError);
    await expect(ledger.find(HASH)).rejects.toThrow(LedgerUnavailableError);
    await expect(ledger.accounts([ADDRESS], [])).rejects.toThrow(LedgerUnavailableError);
  });

  it.each(['submit_200_success', 'friendbot_400_op_already_exists'])('friendbot: %s', async (file) => {
    const { url, requests } = await replaying(file);
    await fundByFriendbot({ url: `${url}/friendbot` }, ADDRESS);
    expect(requests).toMatchObject([{ url: { pathname: '/friendbot', search: `?addr=${ADDRESS}` } }]);
  });

  it.each(['submit_400_tx_bad_seq', 'problem_404_not_found'])('friendbot fails on %s', async (file) => {
    await expect(fundByFriendbot(await replaying(file), ADDRESS)).rejects.toThrow(/Friendbot .* HTTP 40/);
  });
});
