import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from 'vitest';
import { sweep } from '../../lib/hosts/sweeper.ts';
import { deliveries, webhooks } from '../../lib/webhooks/tables.ts';
import { takeClock } from '../support/clock.ts';
import { eventually } from '../support/http.ts';
import { createTestAgent, startPurser } from '../support/purser.ts';
import { BUT_DEPOSITS, startReceiver } from './receiver.ts';

let purser, owner, agent, clock, db;

// Each test makes its own sweeps.
beforeAll(async () => {
  clock = takeClock();
  purser = await startPurser({
    env: { API_KEYS: '', POLICY_DELAY_SECONDS: '3600', SWEEP_SECONDS: '3600' },
  });
  owner = purser.anonymous;
  db = purser.services.db.sql;
  agent = await createTestAgent({ ...purser, owner });
});
afterEach(async () => {
  await db.update(webhooks).set({ removedAt: new Date() });
  await db.delete(webhooks);
});
afterAll(async () => {
  await purser.stop();
  clock.giveBack();
});

const until = (read) => eventually(read, 'the deliveries', 10_000);

async function listen(fields = {}) {
  const receiver = await startReceiver();
  onTestFinished(receiver.stop);
  const { id, secret } = (
    await owner.post('/v1/webhooks', { url: receiver.url, events: BUT_DEPOSITS, ...fields })
  ).body;
  const list = async () => (await owner.get(`/v1/webhooks/${id}/deliveries?limit=100`)).body.data;
  return Object.assign(receiver, {
    id,
    secret,
    list,
    types: async (count) => (await receiver.accepted(count, secret)).map(({ type }) => type),
    failed: (count) => until(async () => (await list()).filter(({ lastError }) => lastError).length >= count),
  });
}

let paused = false;
async function makeEvents(count) {
  for (let n = 0; n < count; n++) {
    paused = !paused;
    await owner.patch(agent.path, { status: paused ? 'paused' : 'active' });
  }
}

let fee = 5;
const loosen = () => agent.setPolicy({ dailyFeeLimit: String(++fee) });

async function sweepAfter(seconds) {
  clock.skip(seconds * 1000);
  await sweep(purser.services);
}

const attemptsOf = async (receiver) =>
  (await receiver.list()).reduce((sum, { attempts }) => sum + attempts, 0);

test('a webhook is told of its removal, whatever it asked for, with retries and after what was pending', async () => {
  const [receiver, other] = [
    await listen({ events: ['policy.change_pending'] }),
    await listen({ format: 'slack' }),
  ];
  receiver.answer = () => [500];
  await loosen();
  await receiver.failed(1);
  const [pending] = await receiver.list();
  expect((await owner.delete(`/v1/webhooks/${receiver.id}`)).status).toBe(204);
  await until(
    async () => (await db.select().from(deliveries)).filter(({ lastError }) => lastError).length === 2,
  );

  expect((await owner.get('/v1/webhooks')).body.data).toMatchObject([{ id: other.id }]);
  const again = [
    await owner.delete(`/v1/webhooks/${receiver.id}`),
    await owner.get(`/v1/webhooks/${receiver.id}/deliveries`),
    await owner.post(`/v1/deliveries/${pending.id}/redeliver`),
  ];
  expect(again.map(({ status }) => status)).toEqual([404, 404, 404]);

  receiver.answer = () => [200];
  await loosen();
  await sweepAfter(6);
  const events = await receiver.accepted(2, receiver.secret);
  expect(events.toSorted((a, b) => a.type.localeCompare(b.type))).toMatchObject([
    { type: 'policy.change_pending' },
    {
      type: 'webhook.removed',
      data: { webhookId: receiver.id, removedBy: (await owner.get('/v1/me')).body.subject },
    },
  ]);
  await until(async () => sweepAfter(0).then(async () => (await db.$count(webhooks)) === 1));
  expect(receiver.got).toHaveLength(4);
  expect((await other.list()).map(({ event }) => event)).not.toContain('webhook.removed');
  await owner.delete(`/v1/webhooks/${other.id}`);
  await until(() => other.got.some(({ body }) => /This webhook was deleted.*Deleted by: /.test(body)));
});

test.each([
  [429, () => '120'],
  [503, () => new Date(Date.now() + 120_000).toUTCString()],
])('after a %i with Retry-After, nothing is sent until then', async (status, retryAfter) => {
  const receiver = await listen();
  receiver.answer = () => [status, { 'retry-after': retryAfter() }];
  await makeEvents(1);
  await receiver.failed(1);
  receiver.answer = () => [200];
  await makeEvents(1);
  await owner.post(`/v1/deliveries/${(await receiver.list())[0].id}/redeliver`);
  await sweepAfter(60);
  expect(await attemptsOf(receiver)).toBe(1);
  await sweepAfter(62);
  await until(async () => (await receiver.list()).some((delivery) => delivery.status === 'delivered'));
  await sweepAfter(1);
  expect(await receiver.types(2)).toHaveLength(2);
});

test.each(['soon', '-5', '9'.repeat(400)])(
  'the odd Retry-After %# still ends in a retry within a day',
  async (value) => {
    const receiver = await listen();
    receiver.answer = () => [429, { 'retry-after': value }];
    await makeEvents(1);
    await receiver.failed(1);
    const [{ nextAttemptAt, lastError }] = await receiver.list();
    expect(lastError.message).toBe('The receiver answered 429.');
    expect(Date.parse(nextAttemptAt)).toBeLessThanOrEqual(Date.now() + 86_400_000);
  },
);

test('after a 429 a warning passes a flood, and the rest follows slowly at first', async () => {
  const receiver = await listen({ events: ['agent.paused', 'agent.resumed', 'policy.change_pending'] });
  receiver.answer = () => [429];
  await makeEvents(1);
  await receiver.failed(1);
  await makeEvents(13);
  await loosen();
  expect(await attemptsOf(receiver)).toBe(1);

  receiver.answer = () => [200];
  for (const total of [1, 3, 7, 15]) {
    await sweepAfter(6);
    expect(await attemptsOf(receiver)).toBe(total + 1);
    await until(
      async () => (await receiver.list()).filter(({ status }) => status === 'delivered').length === total,
    );
  }
  expect((await receiver.types(15))[0]).toBe('policy.change_pending');
  await sweepAfter(1);
  await makeEvents(1);
  expect(await receiver.types(16)).toHaveLength(16);
});

/** Deliveries for another webhook, as a thief's flood leaves them. */
async function backlog(count, fields) {
  const { id: webhookId } = await listen({ events: ['schedule.skipped'] });
  const row = {
    webhookId,
    event: 'schedule.skipped',
    body: '{}',
    status: 'pending',
    createdAt: new Date(Date.now()),
  };
  await db
    .insert(deliveries)
    .values(Array.from({ length: count }, (_, n) => ({ id: `msg_${n}`, ...row, ...fields })));
}

test('another webhook’s backlog holds up no retry', async () => {
  const receiver = await listen();
  receiver.answer = () => [500];
  await makeEvents(1);
  await receiver.failed(1);
  await backlog(250, { attempts: 10, dueAt: new Date(0) });
  receiver.answer = () => [200];
  await sweepAfter(6);
  expect(await attemptsOf(receiver)).toBe(2);
});

test('while the notifier is behind, only a warning joins its queue at once', async () => {
  const receiver = await listen({ events: ['agent.paused', 'agent.resumed', 'policy.change_pending'] });
  await backlog(1000, { attempts: 1, dueAt: new Date(Date.now() + 60_000) });
  await makeEvents(1);
  await loosen();
  expect(await receiver.list()).toMatchObject([
    { event: 'policy.change_pending', attempts: 1 },
    { attempts: 0 },
  ]);
  await sweepAfter(1);
  expect(await receiver.types(2)).toHaveLength(2);
});

test('adding and deleting is no way around the limit', async () => {
  const receiver = await listen();
  receiver.answer = () => [500];
  const statuses = [];
  for (let n = 0; n < 50; n++) {
    const { status, body } = await owner.post('/v1/webhooks', { url: receiver.url });
    statuses.push(status);
    await owner.delete(`/v1/webhooks/${body.id}`);
  }
  expect(statuses).toEqual([...Array(49).fill(201), 409]);
});

test('a webhook is told of a new key and of a new approver', async () => {
  const receiver = await listen();
  const { id, key } = await agent.approver('mallory');
  await owner.post('/v1/people', { subject: 'trudy', agentIds: [agent.id], wallet: agent.payee });
  const events = await receiver.accepted(2, receiver.secret);
  expect(events.toSorted((a, b) => a.data.sequence - b.data.sequence)).toMatchObject([
    { type: 'access.granted', data: { agentId: agent.id, keyId: id, role: 'approver', subject: 'mallory' } },
    { type: 'access.granted', data: { subject: 'trudy' } },
  ]);
  expect(JSON.stringify(events)).not.toContain(key);
});

test('a webhook is told of a new auditor', async () => {
  const receiver = await listen({ events: ['access.granted'] });
  const { id } = (await owner.post('/v1/keys', { role: 'auditor', subject: 'mallory' })).body;
  expect(await receiver.accepted(1, receiver.secret)).toMatchObject([
    { data: { keyId: id, role: 'auditor', subject: 'mallory' } },
  ]);
});
