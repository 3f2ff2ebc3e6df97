import { WebAuth } from '@stellar/stellar-sdk';
import { Keypair, Operation, Transaction } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { createApi } from '../../lib/hosts/api.ts';
import { readAccessSettings } from '../../lib/hosts/settings/access.ts';
import { caller } from '../support/http.ts';
import { missingPostgres, query, startPostgres } from '../support/postgres.ts';
import { startPurser } from '../support/purser.ts';
import { browser } from './sign-in-browser.ts';

const wallet = Keypair.random();
const WALLET_OWNERS = `${wallet.publicKey()}=acme:walt`;
let purser;
let agent;
let network;

beforeAll(async () => {
  purser = await startPurser({ env: { WALLET_OWNERS } });
  agent = await purser.agent();
  network = purser.services.config.networkPassphrase;
});
afterAll(() => purser.stop());

function signed(envelope, ...signers) {
  const transaction = new Transaction(envelope, network);
  for (const signer of signers) transaction.sign(signer);
  return { transaction: transaction.toXDR() };
}
const challenge = async (account, at = purser.anonymous) =>
  (await at.get(`/sep10?account=${account.publicKey()}`)).body.transaction;
const redeem = (answer) => purser.anonymous.post('/sep10', answer);
const tryAs = async (account, ...signers) => redeem(signed(await challenge(account), ...signers));
const add = (owner, { id }, account, subject = account.publicKey()) =>
  owner.post('/v1/people', { subject, agentIds: [id], wallet: account.publicKey() });

test('the SDK accepts the challenge, by the key in stellar.toml', async () => {
  const toml = await purser.anonymous.get('/.well-known/stellar.toml');
  const [, key] = /^SIGNING_KEY = "(\w+)"$/m.exec(toml.text);
  const { host } = new URL(purser.url);
  expect(WebAuth.readChallengeTx(await challenge(wallet), key, network, host, host).clientAccountID).toBe(
    wallet.publicKey(),
  );
  expect((await purser.anonymous.send('OPTIONS', '/sep10')).headers.get('access-control-allow-origin')).toBe(
    '*',
  );
});

test('a challenge works once, and its token opens the API but not the dashboard', async () => {
  const answer = signed(await challenge(wallet), wallet);
  const { token } = (await redeem(answer)).body;
  expect((await caller(purser.url, token).get('/v1/me')).body).toMatchObject({
    role: 'owner',
    subject: 'walt',
  });
  const tab = browser(purser.url);
  expect((await redeem(answer)).body.code).toBe('challenge_used');
  expect((await tab.post('/sign-in/wallet', answer)).body.code).toBe('challenge_used');
  tab.cookies.set('purser_session', token);
  expect(await tab.isSignedIn()).toBe(false);
});

test('a wallet signs in to the dashboard, from Purser’s own page only', async () => {
  const tab = browser(purser.url);
  const answer = { ...signed(await challenge(wallet), wallet), next: '/account' };
  expect((await tab.post('/sign-in/wallet', answer, { origin: 'https://elsewhere.example' })).status).toBe(
    403,
  );
  expect((await tab.post('/sign-in/wallet', answer)).body).toEqual({ next: '/account' });
  expect(await tab.isSignedIn()).toBe(true);
});

test('wrong answers are refused', async () => {
  const other = Keypair.random();
  const { host } = new URL(purser.url);
  const foreign = WebAuth.buildChallengeTx(other, wallet.publicKey(), host, 300, network, host);
  for (const signers of [[], [other], [wallet, other], [wallet, wallet]])
    expect((await tryAs(wallet, ...signers)).body.code).toBe('invalid_challenge');
  expect((await redeem(signed(foreign, wallet))).body.detail).toContain('not a challenge of this server');
  expect((await tryAs(other, other)).body.code).toBe('unknown_person');
  expect((await redeem({ transaction: 'AAAA' })).status).toBe(400);
  for (const search of [
    'account=G',
    `account=${wallet.publicKey()}&memo=1`,
    `account=${wallet.publicKey()}&home_domain=x`,
  ])
    expect((await purser.anonymous.get(`/sep10?${search}`)).status).toBe(400);
});

test('a challenge expires', async () => {
  const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() - 601_000);
  const old = await challenge(wallet).finally(() => clock.mockRestore());
  expect((await redeem(signed(old, wallet))).body.detail).toContain('has expired');
});

test('the ledger’s signers and medium threshold decide', async () => {
  const account = purser.others.account();
  const [first, second] = [Keypair.random(), Keypair.random()];
  await add(purser.owner, agent, account);
  for (const signer of [first, second])
    await purser.others.run(
      account,
      Operation.setOptions({ signer: { ed25519PublicKey: signer.publicKey(), weight: 1 } }),
    );
  await purser.others.run(account, Operation.setOptions({ masterWeight: 0, medThreshold: 2 }));
  for (const signers of [[account], [first], [first, first], [account, first]])
    expect((await tryAs(account, ...signers)).status).toBe(401);
  expect((await tryAs(account, first, second)).status).toBe(200);
});

test('Separate: naming another owner’s approver neither shows that nor draws them away', async () => {
  const account = Keypair.random();
  const theirs = (await purser.stranger.post('/v1/agents', { name: 'theirs' })).body;
  await add(purser.owner, agent, account);
  expect((await add(purser.owner, agent, account)).status).toBe(409);
  expect((await tryAs(account, account)).status).toBe(200);
  expect((await add(purser.stranger, theirs, account)).status).toBe(201);
  const { token } = (await tryAs(account, account)).body;
  expect((await caller(purser.url, token).get('/v1/me')).body).toMatchObject({
    role: 'approver',
    ownerId: 'acme',
  });
});

test('Separate: an owner who names an approver first neither hides that from them nor shuts another out', async () => {
  const account = Keypair.random();
  const theirs = (await purser.stranger.post('/v1/agents', { name: 'theirs' })).body;
  await add(purser.stranger, theirs, account);
  const { body: person } = await add(purser.owner, agent, account);
  const answer = async (owner) => ({ ...signed(await challenge(account), account), owner });
  const tab = browser(purser.url);
  await tab.post('/sign-in/wallet', await answer('globex'));
  expect((await tab.get('/')).text).toMatch(/You are approving for globex[^]*href="\/sign-in\?owner=acme"/);
  await tab.post('/sign-in/wallet', await answer('acme'));
  expect((await tab.get('/')).text).toContain('You are approving for acme');

  const api = caller(purser.url, (await redeem(await answer('acme'))).body.token);
  expect((await api.get('/v1/me')).body).toMatchObject({ ownerId: 'acme', agentIds: [agent.id] });
  expect((await redeem(await answer('initech'))).body.code).toBe('unknown_person');
  await purser.owner.delete(`/v1/people/${person.id}`);
  expect([(await api.get('/v1/me')).status, await tab.isSignedIn()]).toEqual([401, false]);
});

test('Separate: naming an owner’s wallet takes nothing from that owner', async () => {
  await add(purser.stranger, (await purser.stranger.post('/v1/agents', { name: 'theirs' })).body, wallet);
  const { token } = (await tryAs(wallet, wallet)).body;
  expect((await caller(purser.url, token).get('/v1/me')).body).toMatchObject({
    role: 'owner',
    ownerId: 'acme',
  });
});

test.skipIf(missingPostgres())(
  'on Postgres, instances agree on the key, and one of racing answers wins',
  async () => {
    const postgres = await startPostgres();
    onTestFinished(() => postgres.stop());
    const DATABASE_URL = await postgres.createDatabase();
    const shared = await startPurser({ env: { DATABASE_URL } });
    onTestFinished(() => shared.stop());
    const instances = Array.from({ length: 8 }, () => {
      const api = createApi(shared.services, readAccessSettings({ WALLET_OWNERS }));
      return browser(shared.url, { transport: api.request });
    });
    const [first] = await Promise.all(instances.map((instance) => challenge(wallet, instance)));
    const replies = await Promise.all(
      instances.map((instance) => instance.post('/sep10', signed(first, wallet))),
    );
    expect(replies.map(({ body }) => body.code ?? 'won').toSorted()).toEqual([
      ...Array(7).fill('challenge_used'),
      'won',
    ]);
    const records = await query(
      DATABASE_URL,
      `select 1 from activity where record->>'event' = 'session.started'`,
    );
    expect(records).toHaveLength(1);
    const [{ value }] = await query(DATABASE_URL, 'select value from challenge_root');
    expect(shared.logs.join()).not.toContain(value);
  },
);
