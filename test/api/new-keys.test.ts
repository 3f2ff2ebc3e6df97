import { afterAll, beforeAll, expect, test } from 'vitest';
import { browser } from './sign-in-browser.ts';
import { takeClock } from '../support/clock.ts';
import { caller } from '../support/http.ts';
import { newPasskey } from '../support/passkey.ts';
import { approve, startPurser, WAIT } from '../support/purser.ts';

const SITE = 'https://purser.invalid';
let purser, clock;

beforeAll(async () => {
  clock = takeClock();
  purser = await startPurser({ env: { POLICY_DELAY_SECONDS: '3600', PUBLIC_URL: SITE } });
});
afterAll(async () => {
  await purser.stop();
  clock.giveBack();
});

const TOO_NEW = { status: 403, code: 'key_too_new' };

test('an owner’s key cannot make its own second approver within the policy delay', async () => {
  const agent = await purser.agent({ approvals: { required: 2 } });
  const [waiting, other] = [(await agent.pay('60')).body, (await agent.pay('61')).body];
  const mallory = await agent.approver('mallory');
  expect((await approve(purser.owner, waiting)).body.status).toBe('pending');
  expect((await approve(mallory, waiting)).body).toMatchObject(TOO_NEW);
  expect((await mallory.post(`/v1/approvals/${other.approvalId}/reject`, {})).body.status).toBe('rejected');
  clock.skip(3_601_000);
  expect((await approve(mallory, waiting)).body.status).toBe('approved');
});

test('nor pass for an old approver, with a passkey of its own', async () => {
  const agent = await purser.agent({ approvals: { required: 2 } });
  const { body: person } = await purser.owner.post('/v1/people', { subject: 'ann', agentIds: [agent.id] });
  clock.skip(3_601_000);
  const { url } = (await purser.owner.post(`/v1/people/${person.id}/invitation`)).body;
  const token = new URL(url).searchParams.get('token');
  const [tab, passkey] = [browser(purser.url, { origin: SITE }), newPasskey(SITE)];
  const creation = (await tab.post('/invite/options', { token })).body;
  await tab.post('/invite/passkey', { token, credential: passkey.create(creation) });
  const assertion = (await tab.post('/sign-in/passkey/options')).body;
  await tab.post('/sign-in/passkey', { credential: passkey.get(assertion) });
  const { approvalId, intentHash } = (await agent.pay('60')).body;
  const reply = await tab.form(`/approvals/${approvalId}/approve`, { intentHash, csrf: await tab.csrf() });
  expect([reply.status, reply.text.includes('newer than the policy delay')]).toEqual([403, true]);
});

test('nor approve what a key of its own making has asked for, where self-approval is forbidden', async () => {
  const agent = await purser.agent({ approvals: { forbidSelfApproval: true } });
  clock.skip(3_601_000);
  const issued = await purser.owner.post('/v1/keys', {
    role: 'agent',
    subject: 'other',
    agentIds: [agent.id],
  });
  const payment = { type: 'payment', destination: 'alice', asset: 'XLM', amount: '60' };
  const made = await caller(purser.url, issued.body.apiKey).post(`${agent.path}/intents`, payment, {
    prefer: 'wait=25',
  });
  expect((await approve(purser.owner, made.body)).body).toMatchObject(TOO_NEW);
  expect((await approve(purser.owner, (await agent.pay('61')).body)).body.status).toBe('approved');
});

test('where the owner could approve alone, a new approver counts at once', async () => {
  const agent = await purser.agent();
  expect((await approve(await agent.approver(), (await agent.pay('60')).body)).body.status).toBe('approved');
});

const rotate = async (id) =>
  caller(
    purser.url,
    (await purser.owner.post(`/v1/keys/${id}/rotate`, { graceSeconds: 86_400 })).body.apiKey,
  );

test('nor pass for an old approver by rotating their key, once or twice, and webhooks are told', async () => {
  const agent = await purser.agent({ approvals: { required: 2 } });
  const ann = await agent.approver('ann');
  clock.skip(3_601_000);
  const hook = { url: 'https://hooks.invalid/a', events: ['access.granted'] };
  const { id } = (await purser.owner.post('/v1/webhooks', hook)).body;
  const waiting = (await agent.pay('60')).body;
  await approve(purser.owner, waiting);
  const first = await rotate(ann.id);
  expect((await approve(first, waiting)).body).toMatchObject(TOO_NEW);
  const second = await rotate(ann.id);
  for (const made of [first, second]) expect((await approve(made, waiting)).body).toMatchObject(TOO_NEW);
  expect((await purser.owner.get(`/v1/webhooks/${id}/deliveries`)).body.data).toHaveLength(2);
  await purser.owner.delete(`/v1/webhooks/${id}`);

  expect((await approve(ann, waiting)).body.status).toBe('approved');
  await agent.reaches(waiting.id, 'confirmed');
  clock.skip(3_601_000);
  expect((await approve(second, (await agent.pay('51')).body)).body.status).toBe('pending');
});

test('nor approve what it has asked for with a key that it has just rotated', async () => {
  const agent = await purser.agent({ approvals: { forbidSelfApproval: true } });
  const issued = await purser.owner.post('/v1/keys', { role: 'agent', subject: 'bot', agentIds: [agent.id] });
  clock.skip(3_601_000);
  const payment = { type: 'payment', destination: 'alice', asset: 'XLM', amount: '60' };
  const made = await (await rotate(issued.body.id)).post(`${agent.path}/intents`, payment, WAIT);
  expect((await approve(purser.owner, made.body)).body).toMatchObject(TOO_NEW);
});
