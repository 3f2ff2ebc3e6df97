import { afterAll, beforeAll, expect, test } from 'vitest';
import { commandsFor } from '../cli/terminal.ts';
import { takeClock } from '../support/clock.ts';
import { caller } from '../support/http.ts';
import { approve, startPurser } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';
import { browser } from './sign-in-browser.ts';

const payment = { type: 'payment', destination: 'alice', asset: 'XLM', amount: '1' };
let purser, clock, asOwner;

beforeAll(async () => {
  clock = takeClock();
  purser = await startPurser();
  asOwner = commandsFor(purser.url)(purser.owner);
});
afterAll(async () => {
  await purser.stop();
  clock.giveBack();
});

const rotate = (id, body) => purser.owner.post(`/v1/keys/${id}/rotate`, body);
const statusesOf = (...keys) =>
  Promise.all(keys.map(async (key) => (await caller(purser.url, key).get('/v1/me')).status));

/** An agent whose key has a schedule and a waiting payment, on which carol has voted. */
async function withWork() {
  const agent = await purser.agent({ approvals: { required: 2 } });
  const [{ id: keyId }] = (await purser.owner.get('/v1/keys')).body.data;
  const intent = (await agent.pay('60')).body;
  const schedule = (await agent.api.post(`${agent.path}/schedules`, { cron: '0 0 29 2 *', intent: payment }))
    .body;
  const carol = await agent.approver();
  await approve(carol, intent);
  return { agent, keyId, intent, schedule, carol };
}

test('a rotated key keeps its waiting intents, schedules, votes and subject, and the old one ends after its grace', async () => {
  const { agent, keyId, intent, schedule, carol } = await withWork();
  const tab = browser(purser.url);
  await tab.signIn(carol.key);
  const { json: rotated } = await asOwner('keys', 'rotate', keyId, '--grace', '20', '--json');
  const { body: next } = await rotate(carol.id, { graceSeconds: 20 });
  expect(rotated).toMatchObject({ id: keyId, subject: `agent:${agent.id}`, agentIds: [agent.id] });
  const keys = [agent.api.key, carol.key, rotated.apiKey, next.apiKey];
  expect([await statusesOf(...keys), await tab.isSignedIn()]).toEqual([[200, 200, 200, 200], true]);

  clock.skip(21_000);
  expect([await statusesOf(...keys), await tab.isSignedIn()]).toEqual([[401, 401, 200, 200], false]);
  expect((await approve(caller(purser.url, next.apiKey), intent)).body.code).toBe('already_voted');
  await approve(purser.owner, intent);
  await agent.reaches(intent.id, 'confirmed');
  expect(agent.received()).toBe(XLM(60));
  expect((await caller(purser.url, rotated.apiKey).get(`/v1/schedules/${schedule.id}`)).body).toEqual(
    schedule,
  );

  const activity = await purser.owner.get(`${agent.path}/activity?limit=200`);
  expect(activity.body.data.filter(({ event }) => event === 'key.rotated')).toHaveLength(2);
  expect(activity.text + purser.logs.join()).not.toContain(rotated.apiKey);
});

test('rotating again leaves the key in use its grace, and no grace ends every earlier key at once', async () => {
  const carol = await (await purser.agent()).approver();
  const [lost, second] = [(await rotate(carol.id)).body, (await rotate(carol.id)).body];
  expect(await statusesOf(carol.key, lost.apiKey, second.apiKey)).toEqual([200, 200, 200]);
  const { stdout } = await asOwner('keys', 'rotate', carol.id, '--grace', '0');
  const [last] = /psk_\S+/.exec(stdout);
  expect(await statusesOf(carol.key, lost.apiKey, second.apiKey, last)).toEqual([401, 401, 401, 200]);
});

test('revoking ends a key that is in its grace too, and a revoked key is not brought back', async () => {
  const carol = await (await purser.agent()).approver();
  const { body } = await rotate(carol.id);
  expect(await statusesOf(carol.key, body.apiKey)).toEqual([200, 200]);
  expect((await purser.owner.delete(`/v1/keys/${carol.id}`)).status).toBe(204);
  expect(await statusesOf(carol.key, body.apiKey)).toEqual([401, 401]);
  expect((await rotate(carol.id)).body).toMatchObject({ status: 409, code: 'key_ended' });
});

test('a new expiry is the new key’s alone, and an expired key is not brought back', async () => {
  const { id: agentId } = await purser.agent();
  const within = (seconds) => new Date(Date.now() + seconds * 1000).toISOString();
  const expiresAt = within(15);
  const issue = async () =>
    (await purser.owner.post('/v1/keys', { role: 'agent', subject: 'bot', agentIds: [agentId], expiresAt }))
      .body;
  const [extended, kept] = [await issue(), await issue()];
  const next = (await rotate(extended.id, { expiresAt: within(9000) })).body;
  const same = (await rotate(kept.id)).body;
  expect([next.oldKeyExpiresAt, same.expiresAt]).toEqual([expiresAt, expiresAt]);
  clock.skip(16_000);
  expect(await statusesOf(extended.apiKey, next.apiKey, kept.apiKey, same.apiKey)).toEqual([
    401, 200, 401, 401,
  ]);
  expect((await rotate(kept.id, { expiresAt: within(9000) })).body.code).toBe('key_ended');
});

test('a person who signs in is given no key, and a grace has bounds', async () => {
  const agent = await purser.agent();
  const { body } = await purser.owner.post('/v1/people', { subject: 'dana', agentIds: [agent.id] });
  expect((await rotate(body.id)).body).toMatchObject({ status: 409, code: 'not_a_key' });
  const { id } = await agent.approver();
  for (const graceSeconds of [-1, 1.5, 31 * 86_400])
    expect((await rotate(id, { graceSeconds })).status).toBe(400);
});

test('revoking lists what it cancelled', async () => {
  const { keyId, intent, schedule, carol } = await withWork();
  expect((await asOwner('keys', 'revoke', carol.id, '--json')).json).toEqual({
    id: carol.id,
    revoked: true,
    cancelledIntents: [],
    cancelledSchedules: [],
    withdrawnVotes: [intent.approvalId],
    unfinishedIntents: 0,
  });
  const { stdout } = await asOwner('keys', 'revoke', keyId);
  expect(stdout).toBe(
    `Revoked ${keyId}.\nCancelled intent ${intent.id}.\nCancelled schedule ${schedule.id}.\n`,
  );
});
