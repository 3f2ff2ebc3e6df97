import { Account, Asset, Keypair, MuxedAccount, Operation } from '@stellar/stellar-sdk/base';
import { beforeEach, describe, expect, test } from 'vitest';
import { pay, world, XLM } from './world.ts';

let w, alice, bob, issuer, usd;
beforeEach(() => {
  w = world();
  [alice, bob, issuer] = [w.account(), w.account(), w.account()];
  usd = new Asset('USD', issuer.publicKey());
});

const trust = (limit, asset = usd) => Operation.changeTrust({ asset, limit });
const create = (keys, startingBalance) =>
  Operation.createAccount({ destination: keys.publicKey(), startingBalance });
const merge = (into) => Operation.accountMerge({ destination: into.publicKey() });
const data = (name, value) => Operation.manageData({ name, value });
const lineFlags = (holder, flags) =>
  Operation.setTrustLineFlags({ trustor: holder.publicKey(), asset: usd, flags });
const load = (keys) => w.get(`/accounts/${keys.publicKey()}`);

describe('XLM', () => {
  test('can be spent down to the reserve, and not a stroop further', async () => {
    expect(await w.run(alice, pay(bob, '98.9999901'))).toBe('tx_failed op_underfunded');
    expect(await w.run(alice, pay(bob, '98.99998'))).toBe('ok');
    expect([w.balance(alice), w.balance(bob)]).toEqual([XLM, 199n * XLM - 200n]);
    expect(await w.run(alice, pay(bob))).toBe('tx_insufficient_balance');
  });

  test('paid to oneself moves nothing, and to a muxed address reaches its account', async () => {
    expect(await w.run(alice, pay(alice, '5000'))).toBe('ok');
    const muxed = new MuxedAccount(new Account(bob.publicKey(), '0'), '7').accountId();
    expect(await w.run(alice, pay(muxed, '2'))).toBe('ok');
    expect([w.balance(alice), w.balance(bob)]).toEqual([98n * XLM - 200n, 102n * XLM]);
    const [payment] = (await w.get(`/accounts/${bob.publicKey()}/payments`))._embedded.records;
    expect(payment).toMatchObject({
      to: bob.publicKey(),
      to_muxed: muxed,
      to_muxed_id: '7',
      amount: '2.0000000',
    });
  });

  test('one failing operation undoes the others, but costs the fee and the sequence number', async () => {
    const before = BigInt((await load(alice)).sequence);
    expect(await w.run(alice, [pay(bob), pay(Keypair.random()), pay(bob)])).toBe(
      'tx_failed op_success op_no_destination op_success',
    );
    expect([w.balance(alice), w.balance(bob)]).toEqual([100n * XLM - 300n, 100n * XLM]);
    expect(BigInt((await load(alice)).sequence)).toBe(before + 1n);
  });

  test('creates an account from 1 XLM', async () => {
    const carol = Keypair.random();
    expect(await w.run(alice, create(carol, '0.9999999'))).toBe('tx_failed op_low_reserve');
    expect(await w.run(alice, create(carol, '99'))).toBe('tx_failed op_underfunded');
    expect(await w.run(alice, create(bob, '1'))).toBe('tx_failed op_already_exists');
    expect(await w.run(alice, create(alice, '1'))).toBe('tx_failed op_malformed');
    expect(await w.run(alice, create(carol, '1'))).toBe('ok');
    expect((await load(carol)).sequence).toBe(String(5n << 32n));
  });

  test('an account merges once it holds no subentry', async () => {
    await w.run(alice, data('note', 'x'));
    expect(await w.run(alice, merge(bob))).toBe('tx_failed op_has_sub_entries');
    expect(await w.run(alice, merge(Keypair.random()))).toBe('tx_failed op_no_account');
    expect(await w.run(alice, [data('note', null), merge(bob), pay(bob)])).toBe(
      'tx_failed op_success op_success op_no_source_account',
    );
    expect(await w.run(alice, [data('note', null), merge(bob)])).toBe('ok');
    expect([w.balance(alice), w.balance(bob)]).toEqual([null, 200n * XLM - 800n]);
  });
});

describe('issued assets', () => {
  test('need a trustline on each side, within its limit', async () => {
    expect(await w.run(alice, pay(bob, '1', usd))).toBe('tx_failed op_no_trust');
    await w.run(bob, trust('10'));
    expect(await w.run(alice, pay(bob, '1', usd))).toBe('tx_failed op_src_no_trust');
    await w.run(alice, trust());
    expect(await w.run(alice, pay(bob, '1', usd))).toBe('tx_failed op_underfunded');
    await w.run(issuer, pay(alice, '50', usd));
    expect(await w.run(alice, pay(bob, '10.0000001', usd))).toBe('tx_failed op_line_full');
    expect(await w.run(alice, [pay(bob, '10', usd), pay(issuer, '5', usd)])).toBe('ok');
    expect([alice, bob, issuer].map((keys) => w.balance(keys, usd))).toEqual([35n * XLM, 10n * XLM, null]);
  });

  test('a trustline takes a reserve, and goes only when empty', async () => {
    expect(await w.run(w.account(15_000_099n), trust())).toBe('tx_failed op_low_reserve');
    expect(await w.run(w.account(15_000_100n), trust())).toBe('ok');
    expect(await w.run(alice, trust('0'))).toBe('tx_failed op_invalid_limit');
    expect(await w.run(issuer, trust())).toBe('tx_failed op_malformed');
    const orphan = new Asset('LONGERCODE', Keypair.random().publicKey());
    expect(await w.run(alice, trust(undefined, orphan))).toBe('tx_failed op_no_issuer');
    await w.run(alice, trust());
    await w.run(issuer, pay(alice, '1', usd));
    expect(await w.run(alice, trust('0'))).toBe('tx_failed op_invalid_limit');
    expect(await w.run(alice, [pay(issuer, '1', usd), trust('0')])).toBe('ok');
    expect(await load(alice)).toMatchObject({ subentry_count: 0, balances: [{ asset_type: 'native' }] });
  });

  test('the issuer decides who may hold them', async () => {
    await w.run(issuer, Operation.setOptions({ setFlags: 1 }));
    expect(await w.run(issuer, lineFlags(alice, { authorized: true }))).toBe('tx_failed op_no_trust');
    await w.run(alice, trust());
    expect(await w.run(issuer, pay(alice, '1', usd))).toBe('tx_failed op_not_authorized');
    expect(await w.run(bob, lineFlags(alice, { authorized: true }))).toBe('tx_failed op_malformed');
    expect(await w.run(issuer, [lineFlags(alice, { authorized: true }), pay(alice, '1', usd)])).toBe('ok');
    const limited = lineFlags(alice, { authorized: false, authorizedToMaintainLiabilities: true });
    expect(await w.run(issuer, limited)).toBe('tx_failed op_cant_revoke');
    expect(await w.run(issuer, [Operation.setOptions({ setFlags: 2 }), limited])).toBe('ok');
    expect(await w.run(alice, pay(issuer, '1', usd))).toBe('tx_failed op_src_not_authorized');
    expect(await w.run(issuer, lineFlags(alice, { authorized: true }))).toBe('tx_failed op_invalid_state');
  });
});

describe('account settings', () => {
  test('flags follow their rules', async () => {
    const set = (options) => w.run(alice, Operation.setOptions(options));
    expect(await set({ setFlags: 16 })).toBe('tx_failed op_unknown_flag');
    expect(await set({ setFlags: 1, clearFlags: 1 })).toBe('tx_failed op_bad_flags');
    expect(await set({ setFlags: 8 })).toBe('tx_failed op_auth_revocable_required');
    expect(await set({ signer: { ed25519PublicKey: alice.publicKey(), weight: 1 } })).toBe(
      'tx_failed op_bad_signer',
    );
    expect(await set({ setFlags: 4, homeDomain: 'example.com' })).toBe('ok');
    expect(await set({ clearFlags: 4 })).toBe('tx_failed op_cant_change');
    expect(await w.run(alice, merge(bob))).toBe('tx_failed op_immutable_set');
    expect(await load(alice)).toMatchObject({ home_domain: 'example.com', flags: { auth_immutable: true } });
  });

  test('an account has at most twenty signers', async () => {
    const add = () =>
      Operation.setOptions({ signer: { ed25519PublicKey: Keypair.random().publicKey(), weight: 1 } });
    expect(await w.run(alice, Array.from({ length: 20 }, add))).toBe('ok');
    expect(await w.run(alice, add())).toBe('tx_failed op_too_many_signers');
    expect((await load(alice)).subentry_count).toBe(20);
  });

  test('data entries are set, replaced and removed', async () => {
    expect(await w.run(alice, data('missing', null))).toBe('tx_failed op_data_name_not_found');
    expect(await w.run(alice, data('a\nb', '1'))).toBe('tx_failed op_data_invalid_name');
    await w.run(alice, [data('config.memo_required', '0'), data('config.memo_required', '1')]);
    expect(await load(alice)).toMatchObject({ subentry_count: 1, data: { 'config.memo_required': 'MQ==' } });
  });

  test('a sequence number is bumped forwards only', async () => {
    const bumpTo = String(1000n << 32n);
    await w.run(alice, [Operation.bumpSequence({ bumpTo }), Operation.bumpSequence({ bumpTo: '5' })]);
    expect((await load(alice)).sequence).toBe(bumpTo);
    expect(await w.run(alice, merge(bob))).toBe('tx_failed op_seq_num_too_far');
  });
});

test('other operations and contracts are refused as not supported, at no cost', async () => {
  const unsupported = Operation.inflation();
  expect(await w.run(alice, [pay(bob), unsupported])).toBe('tx_failed op_success op_not_supported');
  expect(await w.run(alice, Operation.createStellarAssetContract({ asset: usd }))).toBe('tx_malformed');
  expect((await w.rpc('getEvents', {})).error.message).toContain('has no getEvents');
  expect(w.balance(alice)).toBe(100n * XLM);
});
