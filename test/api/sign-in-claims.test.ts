import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Keypair, Transaction } from '@stellar/stellar-sdk/base';
import { SignJWT } from 'jose';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { createApi } from '../../lib/hosts/api.ts';
import { readAccessSettings } from '../../lib/hosts/settings/access.ts';
import { caller, newKey } from '../support/http.ts';
import { startPurser } from '../support/purser.ts';
import { browser } from './sign-in-browser.ts';

const SITE = 'https://purser.example';
const { privateKey, publicKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
const [ownerKey, strangerKey] = [newKey(), newKey()];
const agentOf = {};
let purser;

beforeAll(async () => {
  purser = await startPurser({ env: { API_KEYS: `${ownerKey}:acme:olivia,${strangerKey}:globex:gus` } });
  for (const key of [ownerKey, strangerKey])
    agentOf[key] = (await caller(purser.url, key).post('/v1/agents', { name: 'any' })).body.id;
});
afterAll(() => purser.stop());

/** Purser with a provider that lists some ways for a client to give its secret, and takes one. */
async function withProvider({ lists, takes = 'basic', sub = 'olga' } = {}) {
  const secret = `GOCSPX-a.b_${newKey()}`;
  const tried = [];
  const server = createServer(async (request, response) => {
    const form = new URLSearchParams(await text(request));
    const reply = (status, body) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    if (request.url === '/keys') return reply(200, { keys: [publicKey.export({ format: 'jwk' })] });
    if (request.url !== '/token') {
      const endpoints = { authorization_endpoint: `${issuer}/auth`, token_endpoint: `${issuer}/token` };
      return reply(200, {
        issuer,
        jwks_uri: `${issuer}/keys`,
        ...endpoints,
        token_endpoint_auth_methods_supported: lists,
      });
    }
    const basic = request.headers.authorization?.slice('Basic '.length);
    tried.push(basic ? 'basic' : 'post');
    const given = basic ? decodeURIComponent(atob(basic).split(':')[1]) : form.get('client_secret');
    if (tried.at(-1) !== takes || given !== secret) return reply(401, { error: 'invalid_client' });
    const idToken = await token({ aud: 'purser', nonce: form.get('code') });
    return reply(200, { access_token: 'unused', token_type: 'Bearer', id_token: idToken });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const token = (claims) =>
    new SignJWT({ iss: issuer, sub, ...claims })
      .setProtectedHeader({ alg: 'RS256' })
      .setIssuedAt()
      .setExpirationTime('5m')
      .sign(privateKey);
  const { request } = createApi(
    purser.services,
    readAccessSettings({
      API_KEYS: `${ownerKey}:acme:olivia,${strangerKey}:globex:gus`,
      PUBLIC_URL: SITE,
      OIDC_ISSUER: issuer,
      OIDC_CLIENT_ID: 'purser',
      OIDC_CLIENT_SECRET: secret,
      OIDC_AUDIENCE: 'api',
      OIDC_OWNERS: 'olga=acme',
    }),
  );
  const tab = browser(SITE, { transport: request });
  return {
    tried,
    tab,
    signIn: async (search = '') => {
      const { searchParams } = new URL((await tab.get(`/sign-in/oidc?next=/account${search}`)).location);
      const answer = new URLSearchParams({
        code: searchParams.get('nonce'),
        state: searchParams.get('state'),
      });
      return (await tab.get(`/sign-in/oidc/callback?${answer}`)).location;
    },
    nameAs: (key) =>
      tab.post(
        '/v1/people',
        { subject: 'dana', agentIds: [agentOf[key]], oidcSubject: sub },
        { authorization: `Bearer ${key}` },
      ),
    me: async (headers?) => {
      const authorization = `Bearer ${await token({ aud: 'api' })}`;
      return (await request('/v1/me', { headers: { authorization, ...headers } })).json();
    },
  };
}

const BOTH = ['client_secret_basic', 'client_secret_post'];

test.each([
  ['posted to a provider that lists that', { lists: BOTH, takes: 'post' }, ['post']],
  ['sent as Basic to one that lists nothing', { takes: 'basic' }, ['basic']],
  [
    'sent as Basic to one that has the client registered so',
    { lists: BOTH, takes: 'basic' },
    ['post', 'basic'],
  ],
])('the client’s secret is %s', async (_, provider, expected) => {
  const { signIn, tried } = await withProvider(provider);
  expect([await signIn(), tried]).toEqual(['/account', expected]);
});

test('a secret that is refused either way signs nobody in', async () => {
  const { signIn, tab } = await withProvider({ lists: BOTH, takes: 'neither' });
  expect(await signIn()).toContain('error=oidc_failed');
  expect(await tab.isSignedIn()).toBe(false);
});

const sessionsSeenBy = async (key) => (await caller(purser.url, key).get('/v1/sessions')).body.data;

test('Separate: naming an OIDC subject first does not draw its holder away', async () => {
  const { signIn, nameAs, me, tab } = await withProvider({ sub: 'dana' });
  for (const key of [strangerKey, ownerKey]) expect((await nameAs(key)).status).toBe(201);
  expect(await me()).toMatchObject({ status: 401, code: 'choose_owner', owners: ['acme', 'globex'] });
  const asked = await signIn();
  expect((await tab.get(asked)).text).toMatch(/owner=acme[^]*Sign in for acme[^]*Sign in for globex/);
  expect(await signIn('&owner=acme')).toBe('/account');

  expect((await me()).ownerId).toBe('acme');
  expect((await me({ 'purser-owner': 'globex' })).ownerId).toBe('globex');
  expect((await me()).ownerId).toBe('acme');
});

test('Separate: naming a wallet first neither draws its holder away nor shows that they sign in', async () => {
  const wallet = Keypair.random();
  for (const key of [strangerKey, ownerKey]) {
    const person = { subject: 'wanda', agentIds: [agentOf[key]], wallet: wallet.publicKey() };
    expect((await caller(purser.url, key).post('/v1/people', person)).status).toBe(201);
  }
  async function answer(owner?) {
    const { body } = await purser.anonymous.get(`/sep10?account=${wallet.publicKey()}`);
    const transaction = new Transaction(body.transaction, body.network_passphrase);
    transaction.sign(wallet);
    return { transaction: transaction.toXdr(), owner };
  }
  const unchosen = await answer();
  expect((await purser.anonymous.post('/sep10', unchosen)).body).toMatchObject({
    code: 'choose_owner',
    owners: ['acme', 'globex'],
  });
  const tab = browser(purser.url);
  const { next } = (await tab.post('/sign-in/wallet', await answer())).body;
  expect(await tab.isSignedIn()).toBe(false);
  expect((await tab.get(next)).text).toContain('Sign in for acme');
  expect((await browser(purser.url).get(next)).text).not.toContain('Sign in for');

  expect((await purser.anonymous.post('/sep10', { ...unchosen, owner: 'acme' })).status).toBe(200);
  const { token } = (await purser.anonymous.post('/sep10', await answer())).body;
  expect((await caller(purser.url, token).get('/v1/me')).body.ownerId).toBe('acme');
  expect(await sessionsSeenBy(strangerKey)).toEqual([]);
});
