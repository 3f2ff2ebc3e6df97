import { once } from 'node:events';
import { serve } from '@hono/node-server';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { createApi } from '../../lib/hosts/api.ts';
import { readAccessSettings } from '../../lib/hosts/settings/access.ts';
import { caller, newKey } from '../support/http.ts';
import { approve, startPurser } from '../support/purser.ts';
import { browser } from './sign-in-browser.ts';

const [oldKey, nextKey] = [newKey(), newKey()];
let purser;

beforeAll(async () => {
  purser = await startPurser();
});
afterAll(() => purser.stop());

/** Another api over the same database, as after a restart with these settings. */
async function restartedWith(env) {
  const { fetch } = createApi(purser.services, readAccessSettings(env));
  const server = serve({ fetch, port: 0, hostname: '127.0.0.1', overrideGlobalObjects: false });
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

test('both operator keys work during a rotation, and the old one’s sessions end with it', async () => {
  const API_KEYS = `${newKey()}:acme`;
  const during = await restartedWith({ API_KEYS, OPERATOR_KEY: `${oldKey}, ${nextKey}` });
  const after = await restartedWith({ API_KEYS, OPERATOR_KEY: nextKey });
  for (const key of [oldKey, nextKey]) {
    const stays = key === nextKey;
    expect((await caller(during, key).get('/v1/hold')).status).toBe(200);
    expect((await caller(after, key).get('/v1/hold')).status).toBe(stays ? 200 : 401);
    expect((await caller(during, oldKey).put('/v1/hold', { engaged: false, reason: key })).status).toBe(400);
    const [first, second] = [browser(during), browser(after)];
    await first.signIn(key);
    for (const cookie of first.cookies) second.cookies.set(...cookie);
    expect([await first.isSignedIn(), await second.isSignedIn()]).toEqual([true, stays]);
  }
});

test('an owner’s two keys are one person, and what the old one began goes on', async () => {
  const during = await restartedWith({ API_KEYS: `${oldKey}:acme:ann,${nextKey}:acme:ann` });
  const next = caller(await restartedWith({ API_KEYS: `${nextKey}:acme:ann` }), nextKey);
  const old = caller(during, oldKey);
  const agent = await purser.agent({ approvals: { required: 2, forbidSelfApproval: true } });
  const intent = { type: 'payment', destination: 'alice', asset: 'XLM', amount: '60' };

  const own = await agent.reaches(
    (await old.post(`${agent.path}/intents`, intent)).body.id,
    'awaiting_approval',
  );
  expect((await approve(next, own)).body.code).toBe('self_approval');
  const voted = (await agent.pay('60')).body;
  await approve(old, voted);
  expect((await approve(next, voted)).body.code).toBe('already_voted');
  const schedule = (await old.post(`${agent.path}/schedules`, { cron: '0 0 1 1 *', intent })).body;

  const [carol, dan] = [await agent.approver('carol'), await agent.approver('dan')];
  await approve(carol, voted);
  for (const approver of [carol, dan]) await approve(approver, own);
  for (const { id } of [voted, own]) await agent.reaches(id, 'confirmed');
  expect((await next.get(`${agent.path}/schedules`)).body.data).toEqual([schedule]);
});
