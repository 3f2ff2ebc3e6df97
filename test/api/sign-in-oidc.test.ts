import { createPublicKey, generateKeyPairSync } from 'node:crypto';
import { SignJWT, UnsecuredJWT } from 'jose';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createApi } from '../../lib/hosts/api.ts';
import { readAccessSettings } from '../../lib/hosts/settings/access.ts';
import { caller } from '../support/http.ts';
import { AUDIENCE, startOidcProvider } from '../support/oidc.ts';
import { freePort } from '../support/postgres.ts';
import { startPurser } from '../support/purser.ts';
import { browser } from './sign-in-browser.ts';

let provider;
let purser;

beforeAll(async () => {
  const port = await freePort();
  provider = await startOidcProvider(`http://127.0.0.1:${port}/sign-in/oidc/callback`);
  const OIDC_OWNERS = 'idp|42=acme:olga, robot=globex';
  purser = await startPurser({ env: { ...provider.env, OIDC_OWNERS, PORT: String(port) } });
});
afterAll(async () => {
  await purser.stop();
  provider.stop();
});

/** Goes to the provider and returns the callback's URL, unvisited. */
async function leaveAs(sub, tab, alter = () => {}, search = '') {
  provider.signInAs(sub);
  const url = new URL((await tab.get(`/sign-in/oidc?next=/account${search}`)).location);
  alter(url.searchParams);
  const atProvider = browser(provider.issuer);
  let location = url.href;
  while (!location.startsWith(`${purser.url}/`)) ({ location } = await atProvider.get(location));
  return location;
}

const now = () => Math.floor(Date.now() / 1000);
const claims = (changes) => ({
  iss: provider.issuer,
  aud: AUDIENCE,
  sub: 'idp|42',
  exp: now() + 300,
  ...changes,
});
const token = (changes, alg = 'RS256', key = provider.privateKey) =>
  new SignJWT(claims(changes)).setProtectedHeader({ alg, kid: 'only' }).sign(key);
const me = async (jwt) => caller(purser.url, await jwt).get('/v1/me');

test('the code flow signs in the owner that the settings name', async () => {
  const tab = browser(purser.url);
  const callback = await leaveAs('idp|42', tab);
  expect((await tab.get(callback)).location).toBe('/account');
  expect(await tab.isSignedIn()).toBe(true);
  expect((await purser.owner.get('/v1/sessions')).body.data[0]).toMatchObject({
    subject: 'olga',
    method: 'oidc',
  });
  expect(purser.logs.join()).not.toContain(new URL(callback).searchParams.get('code'));
});

test('someone whom only the provider knows is turned away', async () => {
  const tab = browser(purser.url);
  expect((await tab.get(await leaveAs('nobody', tab))).location).toContain('error=unknown_person');
  expect(await tab.isSignedIn()).toBe(false);
});

test('a callback works only in the browser that left, and only once', async () => {
  const [tab, idle, busy, copy] = Array.from({ length: 4 }, () => browser(purser.url));
  const callback = await leaveAs('idp|42', tab);
  await busy.get('/sign-in/oidc');
  for (const other of [idle, busy])
    expect((await other.get(callback)).location).toContain('error=oidc_failed');
  for (const pair of tab.cookies) copy.cookies.set(...pair);
  expect((await tab.get(callback)).location).toBe('/account');
  expect((await copy.get(callback)).location).toContain('error=oidc_failed');
});

test.each(['state', 'nonce', 'code_challenge'])('a flow with another %s fails', async (name) => {
  const tab = browser(purser.url);
  const callback = await leaveAs('idp|42', tab, (query) => query.set(name, 'A'.repeat(43)));
  expect((await tab.get(callback)).location).toContain('error=oidc_failed');
});

test('a bearer token gets the role that the server gives its subject, whatever it claims', async () => {
  expect((await me(provider.accessToken())).body).toMatchObject({ ownerId: 'globex', subject: 'oidc:robot' });
  expect((await me(token({ ownerId: 'globex', role: 'operator' }))).body).toMatchObject({
    ownerId: 'acme',
    role: 'owner',
  });
});

const publicPem = () =>
  Buffer.from(createPublicKey(provider.privateKey).export({ format: 'pem', type: 'spki' }));

test.each(
  Object.entries({
    'another issuer': () => token({ iss: `${provider.issuer}/other` }),
    'another audience': () => provider.accessToken('urn:other'),
    'an ID token’s audience': () => token({ aud: 'purser' }),
    'a past expiry': () => token({ exp: now() - 60 }),
    'no expiry': () => token({ exp: undefined }),
    'a start in the future': () => token({ nbf: now() + 200 }),
    'another algorithm': () => token({}, 'PS256'),
    'HS256 keyed with the public key': () => token({}, 'HS256', publicPem()),
    'the algorithm none': () => `${new UnsecuredJWT(claims()).encode()}AA`,
    'another key': () => token({}, 'RS256', generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey),
    'an unknown subject': () => token({ sub: 'nobody' }),
    'a NUL in its subject': () => token({ sub: 'a\0' }),
    'no JSON': () => 'eyA.b.c',
  }),
)('a bearer token with %s gets 401', async (_, make) => {
  expect((await me(make())).status).toBe(401);
});

test('an owner names an approver’s subject, until it removes them', async () => {
  const agent = await purser.agent();
  const fields = { subject: 'dana', agentIds: [agent.id], oidcSubject: 'idp|7' };
  const { body: person } = await purser.owner.post('/v1/people', fields);
  const tab = browser(purser.url);
  await tab.get(await leaveAs('idp|7', tab));
  expect(await tab.isSignedIn()).toBe(true);
  expect((await me(token({ sub: 'idp|7' }))).body).toMatchObject({ role: 'approver', agentIds: [agent.id] });

  await purser.owner.delete(`/v1/people/${person.id}`);
  expect(await tab.isSignedIn()).toBe(false);
  expect((await me(token({ sub: 'idp|7' }))).status).toBe(401);
});

test('Separate: a subject that two owners have named chooses between them', async () => {
  for (const owner of [purser.stranger, purser.owner]) {
    const { id } = (await owner.post('/v1/agents', { name: 'any' })).body;
    await owner.post('/v1/people', { subject: 'dana', agentIds: [id], oidcSubject: 'idp|8' });
  }
  const tab = browser(purser.url);
  expect((await tab.get('/sign-in?owner=acme')).text).toContain('/sign-in/oidc?next=%2F&amp;owner=acme');
  expect((await tab.get(await leaveAs('idp|8', tab, undefined, '&owner=acme'))).location).toBe('/account');
  expect((await tab.get('/')).text).toContain('You are approving for acme');

  const headers = { authorization: `Bearer ${await token({ sub: 'idp|8' })}`, 'purser-owner': 'acme' };
  expect(await (await fetch(`${purser.url}/v1/me`, { headers })).json()).toMatchObject({ ownerId: 'acme' });
});

test('a provider that is down is a 503, not a verdict on the token', async () => {
  const gone = await startOidcProvider(`${purser.url}/`);
  gone.stop();
  const api = createApi(purser.services, readAccessSettings(gone.env));
  const reply = await api.request('/v1/me', { headers: { authorization: `Bearer ${await token()}` } });
  expect(await reply.json()).toMatchObject({ status: 503, code: 'oidc_unavailable' });
});
