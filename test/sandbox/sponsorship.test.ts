import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Asset, Keypair, Operation, xdr } from '@stellar/stellar-sdk/base';
import { expect, onTestFinished, test } from 'vitest';
import { addressOf } from '../../lib/sandbox/names.ts';
import { bump, pay, world, XLM } from './world.ts';

const begin = (sponsored, by) =>
  Operation.beginSponsoringFutureReserves({ sponsoredId: sponsored.publicKey(), source: by?.publicKey() });
const end = (sponsored) => Operation.endSponsoringFutureReserves({ source: sponsored.publicKey() });
const create = (keys) => Operation.createAccount({ destination: keys.publicKey(), startingBalance: '0' });

function setUp(funds = 100n * XLM, options) {
  const w = world(options);
  const [sponsor, issuer] = [w.account(funds), w.account()];
  const [agent, recovery] = [Keypair.random(), Keypair.random()];
  const usd = new Asset('USD', issuer.publicKey());
  const source = agent.publicKey();
  const trust = (limit) => Operation.changeTrust({ source, asset: usd, limit });
  const addKey = (weight) =>
    Operation.setOptions({ source, signer: { ed25519PublicKey: recovery.publicKey(), weight } });
  const both = (...operations) => w.run(sponsor, operations, { signers: [sponsor, agent] });
  const read = (keys) => w.get(`/accounts/${keys.publicKey()}`);
  const counts = async () => [(await read(sponsor)).num_sponsoring, (await read(agent)).num_sponsored];
  const open = () => both(begin(agent), create(agent), trust(), addKey(1), end(agent));
  return { w, sponsor, issuer, agent, recovery, usd, trust, addKey, both, read, counts, open };
}

test('an account with no XLM gets a trustline and a signer, and both servers name its sponsor', async () => {
  const { w, sponsor, agent, recovery, usd, read, counts, open } = setUp();
  expect(await open()).toBe('ok');
  const by = sponsor.publicKey();
  expect([w.balance(agent), w.balance(sponsor), await counts()]).toEqual([0n, 100n * XLM - 500n, [4, 4]]);
  const account = await read(agent);
  expect(account).toMatchObject({ sponsor: by, subentry_count: 2, balances: [{ sponsor: by }, {}] });
  expect(account.signers.map(({ key, sponsor }) => [key, sponsor])).toEqual([
    [recovery.publicKey(), by],
    [agent.publicKey(), undefined],
  ]);

  const accountId = agent.xdrAccountId();
  const keys = [
    xdr.LedgerKey.account(new xdr.LedgerKeyAccount({ accountId })),
    xdr.LedgerKey.trustline(new xdr.LedgerKeyTrustLine({ accountId, asset: usd.toTrustLineXdrObject() })),
  ];
  const { entries } = (await w.rpc('getLedgerEntries', { keys: keys.map((key) => key.toXdr('base64')) }))
    .result;
  const sponsors = entries.map(
    ({ extXdr }) => xdr.LedgerEntryExt.fromXdr(extXdr, 'base64').value.sponsoringId,
  );
  const { v2 } = xdr.LedgerEntryData.fromXdr(entries[0].xdr, 'base64').value.ext.v1.ext;
  expect([...sponsors, ...v2.signerSponsoringIDs].map(addressOf)).toEqual([by, by, by]);
  expect([v2.numSponsored, v2.numSponsoring]).toEqual([4, 0]);
});

test('the reserves are the sponsor’s to cover, and fees are not covered', async () => {
  expect(await setUp(3n * XLM + 499n).open()).toBe(
    'tx_failed op_success op_success op_success op_low_reserve op_success',
  );
  const { w, sponsor, issuer, agent, usd, open } = setUp(3n * XLM + 700n);
  expect(await open()).toBe('ok');
  expect(await w.run(sponsor, pay(issuer, '0.0000101'))).toBe('tx_failed op_underfunded');
  await w.run(issuer, pay(agent, '5', usd));
  const payment = await w.build(agent, pay(issuer, '1', usd));
  expect(await w.send(payment)).toBe('txInsufficientBalance');
  expect(await w.settle(bump(payment, issuer, 100))).toBe('ok');
});

test('removals and a merge give every reserve back, after a restart too', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'purser-test-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  const stateFile = join(folder, 'ledger');
  const { w, sponsor, issuer, agent, trust, addKey, both, read, counts, open } = setUp(undefined, {
    stateFile,
  });
  await open();
  expect(await world({ stateFile }).get(`/accounts/${agent.publicKey()}`)).toEqual(await read(agent));
  const merge = Operation.accountMerge({ source: agent.publicKey(), destination: sponsor.publicKey() });
  expect(await w.run(sponsor, Operation.accountMerge({ destination: issuer.publicKey() }))).toBe(
    'tx_failed op_is_sponsor',
  );
  expect(await both(merge)).toBe('tx_failed op_has_sub_entries');
  expect([await both(addKey(2)), await counts()]).toEqual(['ok', [4, 4]]);
  expect([await both(addKey(0)), await counts()]).toEqual(['ok', [3, 3]]);
  expect(await both(addKey(1))).toBe('tx_failed op_low_reserve');
  expect([await both(begin(agent), addKey(1), end(agent), trust('0')), await counts()]).toEqual([
    'ok',
    [3, 3],
  ]);
  expect([await both(merge), await counts(), w.balance(agent)]).toEqual(['ok', [0, undefined], null]);
});

test('a sandwich must be closed, signed by both, and not nested', async () => {
  const { w, sponsor, issuer, agent, both } = setUp();
  expect(await w.run(sponsor, [begin(agent), create(agent)])).toBe('tx_bad_sponsorship');
  expect(w.balance(agent)).toBeNull();
  expect(await w.run(sponsor, create(agent))).toBe('tx_failed op_low_reserve');
  expect(await w.run(sponsor, [begin(agent), create(agent), end(agent)])).toContain('op_bad_auth');
  expect(await w.run(sponsor, begin(sponsor))).toBe('tx_failed op_malformed');
  expect(await w.run(sponsor, end(sponsor))).toBe('tx_failed op_not_sponsored');
  expect(await w.run(sponsor, [begin(agent), begin(agent)])).toBe(
    'tx_failed op_success op_already_sponsored',
  );
  expect(await both(begin(agent), create(agent), begin(issuer, agent))).toContain('op_recursive');
  expect(await both(begin(agent), create(agent), begin(sponsor, agent))).toContain('op_recursive');
});

test('a sponsorship is revoked only onto someone who can cover it', async () => {
  const { w, sponsor, issuer, agent, recovery, usd, read, counts, open } = setUp();
  await open();
  const account = agent.publicKey();
  const revoke = Operation.revokeTrustlineSponsorship({ account, asset: usd });
  expect(await w.run(issuer, revoke)).toBe('tx_failed op_not_sponsor');
  expect(await w.run(sponsor, revoke)).toBe('tx_failed op_low_reserve');
  expect(await w.run(sponsor, Operation.revokeDataSponsorship({ account, name: 'none' }))).toBe(
    'tx_failed op_does_not_exist',
  );
  w.sandbox.fund(account, XLM / 2n);
  expect([await w.run(sponsor, revoke), await counts()]).toEqual(['ok', [3, 3]]);

  const handOver = [
    begin(sponsor, issuer),
    Operation.revokeAccountSponsorship({ account }),
    Operation.revokeSignerSponsorship({ account, signer: { ed25519PublicKey: recovery.publicKey() } }),
    end(sponsor),
  ];
  expect([await w.run(sponsor, handOver, { signers: [sponsor, issuer] }), await counts()]).toEqual([
    'ok',
    [0, 3],
  ]);
  const heir = issuer.publicKey();
  expect(await read(agent)).toMatchObject({ sponsor: heir, signers: [{ sponsor: heir }, {}] });
  expect((await read(issuer)).num_sponsoring).toBe(3);
});
