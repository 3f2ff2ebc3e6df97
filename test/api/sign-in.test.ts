import { sql } from 'drizzle-orm';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { createApi } from '../../lib/hosts/api.ts';
import { readAccessSettings } from '../../lib/hosts/settings/access.ts';
import { caller, newKey } from '../support/http.ts';
import { newPasskey } from '../support/passkey.ts';
import { startPurser } from '../support/purser.ts';
import { browser } from './sign-in-browser.ts';

const SITE = 'https://purser.example';
const ELSEWHERE = { origin: 'https://elsewhere.example' };
let purser;
let agent;

beforeAll(async () => {
  purser = await startPurser({ env: { PUBLIC_URL: SITE } });
  agent = await purser.agent({ approvals: { required: 2 } });
});
afterAll(() => purser.stop());

const newTab = (options) => browser(purser.url, { origin: SITE, ...options });
const rows = async (text) => (await purser.services.db.sql.execute(sql.raw(text))).rows;
/** The same database, under other settings. */
const restartedWith = (env) =>
  createApi(purser.services, readAccessSettings({ PUBLIC_URL: SITE, ...env })).request;

async function signedIn({ key }) {
  const tab = newTab();
  await tab.signIn(key);
  return tab;
}

describe('sessions', () => {
  test('a person’s key signs in, and no other', async () => {
    for (const who of [purser.owner, purser.operator, await agent.approver()])
      expect(await (await signedIn(who)).isSignedIn()).toBe(true);
    for (const [key, code] of [
      [agent.api.key, 'agent_key'],
      [newKey(), 'unknown_person'],
      ['', 'unknown_person'],
    ]) {
      const tab = newTab();
      expect((await tab.signIn(key)).location).toContain(`error=${code}`);
      expect(tab.cookies.size).toBe(0);
    }
  });

  test('Sealed: the cookie is guarded, stored hashed, and opens no API route', async () => {
    const tab = newTab();
    const { headers } = await tab.signIn(` ${purser.owner.key}\n`);
    expect(headers.get('set-cookie')).toMatch(
      /^__Host-purser_session=[\w-]{43}; Max-Age=43200; Path=\/; HttpOnly; Secure; SameSite=Lax$/,
    );
    const [token] = tab.cookies.values();
    const records = await rows(`select record from activity where chain = 'deployment' order by sequence`);
    expect(records.at(-1).record).toMatchObject({ event: 'session.started', actor: { subject: 'olivia' } });
    const kept = JSON.stringify([await rows('select * from sessions'), records, purser.logs]);
    for (const secret of [token, purser.owner.key]) expect(kept).not.toContain(secret);
    expect((await tab.get('/v1/keys')).status).toBe(401);
    expect((await caller(purser.url, token).get('/v1/keys')).status).toBe(401);
  });

  test('another site can neither sign someone in nor act for them', async () => {
    for (const headers of [ELSEWHERE, { origin: 'null' }, { 'sec-fetch-site': 'same-site' }])
      for (const path of ['/sign-in/key', '/sign-in/passkey', '/invite/passkey'])
        expect((await newTab().form(path, { key: purser.owner.key }, headers)).status).toBe(403);
    const tab = await signedIn(purser.owner);
    const csrf = await tab.csrf();
    const anothers = await (await signedIn(purser.owner)).csrf();
    for (const [fields, headers] of [[{}], [{ csrf: anothers }], [{ csrf }, ELSEWHERE]])
      expect((await tab.form('/sign-out', fields, headers)).status).toBe(403);
    const held = [...tab.cookies];
    expect((await tab.form('/sign-out', { csrf })).location).toBe('/sign-in');
    tab.cookies.set(...held[0]);
    expect(await tab.isSignedIn()).toBe(false);
  });

  test('signing in replaces the session that the browser held', async () => {
    const planter = await signedIn(purser.stranger);
    const tab = newTab();
    tab.cookies.set(...[...planter.cookies][0]);
    await tab.signIn(purser.owner.key);
    expect([await tab.isSignedIn(), await planter.isSignedIn()]).toEqual([true, false]);
  });

  test.each(['//elsewhere.example', '/\\elsewhere.example', '/\t/elsewhere.example', ELSEWHERE.origin])(
    'next=%j leads to the front page',
    async (next) => {
      expect((await newTab().signIn(purser.owner.key, next)).location).toBe('/');
    },
  );

  test('a session dies with its key, and with its key’s mapping', async () => {
    const approver = await agent.approver();
    const tab = await signedIn(approver);
    await purser.owner.delete(`/v1/keys/${approver.id}`);
    expect(await tab.isSignedIn()).toBe(false);

    const [cookie] = (await signedIn(purser.owner)).cookies;
    const { key } = purser.owner;
    for (const [API_KEYS, lives] of [
      [`${key}:acme:olivia`, true],
      [`${key}:globex:olivia`, false],
      [`${newKey()}:acme:olivia`, false],
    ]) {
      const later = newTab({ transport: restartedWith({ API_KEYS }) });
      later.cookies.set(...cookie);
      expect(await later.isSignedIn()).toBe(lives);
    }
  });

  test('Separate: only its holder and its owner see or end a session', async () => {
    const [holder, colleague] = [await agent.approver('hal'), await agent.approver('hal')];
    for (const ender of [holder, purser.owner]) {
      const tab = await signedIn(holder);
      const [{ id }] = (await ender.get('/v1/sessions')).body.data;
      for (const who of [colleague, purser.stranger, purser.operator]) {
        expect((await who.get('/v1/sessions')).text).not.toContain(id);
        expect((await who.delete(`/v1/sessions/${id}`)).status).toBe(404);
      }
      expect((await agent.api.delete(`/v1/sessions/${id}`)).status).toBe(403);
      expect((await purser.anonymous.delete(`/v1/sessions/${id}`)).status).toBe(401);
      expect((await ender.delete(`/v1/sessions/${id}`)).status).toBe(204);
      expect(await tab.isSignedIn()).toBe(false);
    }
  });

  test('sessions expire, and old and surplus rows are cleared', async () => {
    const tab = await signedIn(purser.owner);
    await rows('update sessions set expires_at = database_now()');
    expect(await tab.isSignedIn()).toBe(false);
    for (let count = 0; count < 22; count++) await signedIn(purser.operator);
    expect(await rows('select role from sessions')).toEqual(Array(20).fill({ role: 'operator' }));
  });

  test('a stranger writes nothing, and is limited in rate and size', async () => {
    const count = () =>
      rows(
        `select (select count(*) from sessions) + (select count(*) from spent_challenges) + (select count(*) from activity where chain = 'deployment') as n`,
      );
    const before = await count();
    const tab = newTab({
      transport: restartedWith({ API_KEYS: `${newKey()}:acme`, RATE_LIMIT_PER_MINUTE: '4' }),
    });
    const replies = [
      await tab.signIn(newKey()),
      await tab.signIn('x'.repeat(70_000)),
      await tab.post('/sign-in/passkey/options'),
      await tab.get(`/sep10?account=${agent.address}`),
      await tab.get('/sign-in'),
    ];
    expect(replies.map(({ status }) => status)).toEqual([303, 413, 200, 200, 429]);
    expect(await count()).toEqual(before);
  });
});

describe('passkeys', () => {
  let invited = 0;
  async function invite(subject = `dana ${++invited}`) {
    const { body } = await purser.owner.post('/v1/people', { subject, agentIds: [agent.id] });
    return { id: body.id, token: new URL(body.invitation.url).searchParams.get('token') };
  }
  async function enrol(tab, token, passkey, faults) {
    const options = await tab.post('/invite/options', { token });
    return options.status === 200
      ? tab.post('/invite/passkey', { token, credential: passkey.create(options.body, faults) })
      : options;
  }
  const ask = async () => (await newTab().post('/sign-in/passkey/options')).body;
  const present = (credential, tab = newTab()) => tab.post('/sign-in/passkey', { credential });

  test.each(['ES256', 'EdDSA'])(
    'an invitation enrols one %s passkey, which then signs in',
    async (algorithm) => {
      const { id, token } = await invite();
      const passkey = newPasskey(SITE, algorithm);
      expect((await enrol(newTab(), token, passkey)).status).toBe(200);
      expect((await enrol(newTab(), token, newPasskey(SITE))).status).toBe(410);
      const [person] = (await purser.owner.get('/v1/people')).body.data;
      expect(person).toMatchObject({
        id,
        passkeys: [{ credentialId: passkey.id, pin: `passkey:${passkey.spki}` }],
      });
      expect((await purser.stranger.get('/v1/people')).body.data).toEqual([]);

      const tab = newTab();
      const credential = passkey.get(await ask());
      await present(credential, tab);
      expect(await tab.isSignedIn()).toBe(true);
      expect((await present(credential)).body.code).toBe('challenge_used');
    },
  );

  test('a weak or foreign credential is refused, and the invitation is kept', async () => {
    const { token } = await invite();
    const passkey = newPasskey(SITE);
    for (const [which, faults] of [
      [passkey, { unverified: true }],
      [passkey, ELSEWHERE],
      [newPasskey(SITE, 'RS256')],
    ])
      expect((await enrol(newTab(), token, which, faults)).status).toBe(401);
    expect((await newTab().post('/invite/passkey', { token, credential: { id: 'a' } })).status).toBe(401);
    expect((await enrol(newTab(), token, passkey)).status).toBe(200);

    const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() - 601_000);
    const stale = await ask().finally(() => clock.mockRestore());
    const options = await ask();
    for (const credential of [
      passkey.get(options, { unverified: true }),
      passkey.get(options, ELSEWHERE),
      passkey.get(stale),
      passkey.get({ ...options, challenge: '_'.repeat(72) }),
      { ...newPasskey(SITE).get(options), id: passkey.id, rawId: passkey.id },
    ])
      expect((await present(credential)).body.code).toBe('invalid_passkey');
  });

  test('an invitation ends when it expires, is replaced, or its person is removed', async () => {
    for (const end of [
      () => rows('update people set invitation_expires_at = database_now()'),
      (id) => purser.owner.post(`/v1/people/${id}/invitation`),
      (id) => purser.owner.delete(`/v1/people/${id}`),
    ]) {
      const { id, token } = await invite();
      await end(id);
      expect((await enrol(newTab(), token, newPasskey(SITE))).status).toBe(410);
    }
  });

  test('removing a person ends their session and withdraws their vote', async () => {
    const { id, token } = await invite('dana');
    const [tab, passkey] = [newTab(), newPasskey(SITE)];
    await enrol(tab, token, passkey);
    const { approvalId, intentHash } = (await agent.pay('50')).body;
    const votes = async () => (await purser.owner.get(`/v1/approvals/${approvalId}`)).body.votes;
    await tab.form(`/approvals/${approvalId}/approve`, { intentHash, csrf: await tab.csrf() });
    expect(await votes()).toMatchObject([{ subject: 'dana' }]);

    await purser.owner.delete(`/v1/people/${id}`);
    expect(await votes()).toEqual([]);
    expect(await tab.isSignedIn()).toBe(false);
    expect((await present(passkey.get(await ask()))).body.code).toBe('unknown_person');
  });
});

describe('settings', () => {
  const oidc = { OIDC_ISSUER: 'https://id.example', OIDC_CLIENT_ID: 'purser' };

  test.each([
    ['PUBLIC_URL', { PUBLIC_URL: 'http://purser.example' }],
    ['PUBLIC_URL', { PUBLIC_URL: `${SITE}/purser` }],
    ['PUBLIC_URL', { PUBLIC_URL: 'purser' }],
    ['OIDC_ISSUER', { OIDC_OWNERS: 'a=acme' }],
    ['OIDC_AUDIENCE', { ...oidc, OIDC_AUDIENCE: 'purser' }],
    ['OIDC_ALGORITHM', { ...oidc, OIDC_ALGORITHM: 'HS256' }],
    ['OIDC_OWNERS', { ...oidc, OIDC_OWNERS: 'acme' }],
    ['OIDC_OWNERS', { ...oidc, OIDC_OWNERS: 'a=acme,a=globex' }],
    ['WALLET_OWNERS', { WALLET_OWNERS: 'GABC=acme' }],
  ])('a bad %s names itself: %j', (name, env) => {
    expect(() => readAccessSettings(env)).toThrow(new RegExp(`^${name}: `));
  });

  test('a provider or a wallet owner ends development mode', () => {
    for (const env of [oidc, { WALLET_OWNERS: `${agent.address}=acme` }])
      expect(readAccessSettings(env).devOwnerId).toBeNull();
  });

  test('without PUBLIC_URL, no challenge is made for a host that the caller names', async () => {
    const request = restartedWith({ PUBLIC_URL: '', API_KEYS: `${newKey()}:acme` });
    expect((await request(`${ELSEWHERE.origin}/sep10?account=${agent.address}`)).status).toBe(503);
  });
});
