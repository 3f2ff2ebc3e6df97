import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { eq } from 'drizzle-orm';
import { Webhook } from 'standardwebhooks';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { updateAgent } from '../../lib/agents/agents.ts';
import { changeAgent } from '../../lib/pipeline/unit-of-work.ts';
import { createNotifyReplyHandler, retryDeliveries } from '../../lib/webhooks/deliveries.ts';
import { SYSTEM } from '../../lib/pipeline/services.ts';
import { createWebhook } from '../../lib/webhooks/webhooks.ts';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { activity } from '../../lib/db/schema/activity.ts';
import { deliveries, webhooks } from '../../lib/webhooks/tables.ts';
import { eventually, newKey } from '../support/http.ts';
import { missingPostgres, startPostgres } from '../support/postgres.ts';
import { approve, createTestAgent, startPurser } from '../support/purser.ts';
import { BUT_DEPOSITS } from './receiver.ts';

const receivers = new Map();
const server = createServer(async (request, response) => {
  const receiver = receivers.get(request.url);
  receiver.got.push({ headers: request.headers, body: await text(request) });
  response.writeHead(receiver.status, { location: '/elsewhere' }).end();
});
let postgres;
let purser;
let owner;
let db;

// Development mode, where a receiver on loopback is allowed.
beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  postgres = missingPostgres() ? null : await startPostgres();
  purser = await startPurser({
    env: { API_KEYS: '', DATABASE_URL: postgres?.url, PUBLIC_URL: 'https://purser.invalid/' },
  });
  owner = purser.anonymous;
  db = purser.services.db.sql;
});
afterEach(async () => {
  await db.update(webhooks).set({ removedAt: new Date() });
  await db.delete(webhooks);
});
afterAll(async () => {
  await purser.stop();
  await postgres?.stop();
  server.close().closeAllConnections();
});

const newAgent = (policy, fields) => createTestAgent({ ...purser, owner }, policy, fields);
const pause = (agent, services = purser.services) =>
  updateAgent(services, agent.id, SYSTEM, { status: 'paused' });
const edit = (id, changes) => db.update(deliveries).set(changes).where(eq(deliveries.id, id));

async function listen(fields = {}, status = 200, who = owner) {
  const token = newKey();
  const path = `/hook/${token}?secret=abc`;
  const receiver = { got: [], status };
  receivers.set(path, receiver);
  const made = await who.post('/v1/webhooks', {
    url: `http://127.0.0.1:${server.address().port}${path}`,
    events: BUT_DEPOSITS,
    ...fields,
  });
  expect(made.status, made.text).toBe(201);
  const list = async () => (await owner.get(`/v1/webhooks/${made.body.id}/deliveries`)).body.data;
  return Object.assign(receiver, {
    id: made.body.id,
    token,
    secret: made.body.secret,
    list,
    latest: (isReady) => eventually(async () => (await list()).slice(0, 1).find(isReady), 'the delivery'),
    async verified(count) {
      await eventually(() => receiver.got.length >= count, 'the webhooks');
      return receiver.got.map(({ body, headers }) => new Webhook(made.body.secret).verify(body, headers));
    },
  });
}

test('approvals, outcomes and halts arrive signed, and no secret leaks', async () => {
  const [all, some] = [await listen(), await listen({ events: ['agent.halted'] })];
  const { webhook: foreign } = await createWebhook(purser.services, 'globex', {
    url: purser.url,
    format: 'standard',
  });
  const agent = await newAgent({ haltAfterFailures: 1 });
  const waiting = (await agent.pay('60')).body;
  await approve(owner, waiting);
  const { txHash } = await agent.reaches(waiting.id, 'confirmed');
  await agent.pay('5000');

  expect((await all.verified(4)).toSorted((a, b) => a.data.sequence - b.data.sequence)).toMatchObject([
    {
      type: 'approval.requested',
      data: { approvalUrl: `https://purser.invalid/approvals/${waiting.approvalId}` },
    },
    { type: 'intent.confirmed', data: { intentId: waiting.id, txHash, intent: { amount: '60.0000000' } } },
    { type: 'intent.denied', data: { rule: 'max_amount' } },
    { type: 'agent.halted', data: { agentId: agent.id } },
  ]);
  expect(await some.verified(1)).toMatchObject([{ type: 'agent.halted' }]);
  expect(await some.list()).toHaveLength(1);
  expect(await db.$count(deliveries, eq(deliveries.webhookId, foreign.id))).toBe(0);
  const shown = JSON.stringify([
    purser.logs,
    await db.select().from(activity),
    (await owner.get('/v1/webhooks')).body,
    await all.list(),
  ]);
  for (const secret of [all.token, all.secret]) expect(shown).not.toContain(secret);
});

test('every owner hears of the kill switch, and none of its reason', async () => {
  const globex = {
    async post(_, { url }) {
      const { webhook, target } = await createWebhook(purser.services, 'globex', { url, format: 'standard' });
      return { status: 201, body: { id: webhook.id, secret: target.secret } };
    },
  };
  const [mine, slack, theirs] = [
    await listen(),
    await listen({ format: 'slack' }),
    await listen({}, 200, globex),
  ];
  const uninterested = await listen({ events: ['agent.halted'] });
  await purser.operator.put('/v1/kill-switch', { engaged: true, reason: 'Globex was breached' });
  await purser.operator.put('/v1/kill-switch', { engaged: false });
  for (const receiver of [mine, theirs]) {
    const events = (await receiver.verified(2)).toSorted((a, b) => a.data.sequence - b.data.sequence);
    expect(events.map(({ type }) => type)).toEqual(['kill_switch.engaged', 'kill_switch.released']);
    expect(JSON.stringify(events)).not.toContain('breached');
  }
  expect(JSON.stringify(await slack.verified(2))).toContain('All payments are stopped');
  expect(await uninterested.list()).toEqual([]);
});

test('a Slack message links to the approval and keeps people’s text as text', async () => {
  const slack = await listen({ format: 'slack' });
  const markup = '<!channel> <https://x.invalid|*ok*> &\u202e\u001b[2J\nRule: none';
  const agent = await newAgent({}, { name: markup });
  const { approvalId } = (await agent.pay('60', { reason: markup, memo: { type: 'text', value: '<@U1>' } }))
    .body;
  const [{ text: headline, blocks }] = await slack.verified(1);
  expect(headline).toBe(
    `Approval needed: 60.0000000 XLM to ${agent.payee}\n<https://purser.invalid/approvals/${approvalId}|Review it in Purser>`,
  );
  const safe = '&lt;!channel&gt; &lt;https://x.invalid|*ok*&gt; &amp;\uFFFD\uFFFD[2J Rule: none';
  expect(blocks.map((block) => block.text)).toMatchObject([
    { type: 'mrkdwn', text: headline },
    {
      type: 'plain_text',
      text: `Agent: ${safe}\nPayee: alice\nAsset: XLM\nMemo: &lt;@U1&gt;\nRule: approval_threshold`,
    },
    { type: 'plain_text', text: `The agent says (not checked): ${safe}` },
  ]);
});

test('a failure is retried under one id until the tenth, and can then be redelivered', async () => {
  const receiver = await listen({}, 307);
  await pause(await newAgent());
  const { id } = await receiver.latest(({ lastError }) => lastError?.code === 'redirect');
  receiver.status = 500;
  await edit(id, { attempts: 9, dueAt: new Date(0) });
  expect(await receiver.latest(({ status }) => status === 'failed')).toMatchObject({
    attempts: 10,
    nextAttemptAt: null,
  });
  receiver.status = 204;
  expect((await owner.post(`/v1/deliveries/${id}/redeliver`)).status).toBe(202);
  await receiver.latest(({ status }) => status === 'delivered');
  await receiver.verified(3);
  expect(new Set(receiver.got.map(({ headers }) => headers['webhook-id']))).toEqual(new Set([id]));
  await createNotifyReplyHandler(purser.services)({ v: 1, deliveryId: id, attempt: 1, outcome: 500 });
  expect(await receiver.list()).toMatchObject([{ status: 'delivered', lastError: null }]);
  await edit(id, { createdAt: new Date(0) });
  await eventually(async () => (await receiver.list()).length === 0, 'the old delivery to be purged');
});

test('410 disables the webhook', async () => {
  const receiver = await listen({}, 410);
  const agent = await newAgent();
  await pause(agent);
  const { id } = await receiver.latest(({ status }) => status === 'failed');
  await owner.patch(agent.path, { status: 'active' });
  expect(await receiver.list()).toHaveLength(1);
  expect((await owner.get('/v1/webhooks')).body.data).toMatchObject([{ status: 'disabled' }]);
  expect((await owner.post(`/v1/deliveries/${id}/redeliver`)).body.code).toBe('webhook_disabled');
});

test('the outbox commits with its change, and one of many sweepers resends what was lost', async () => {
  const receiver = await listen();
  const agent = await newAgent();
  const real = purser.services.db;
  const transaction = (work) =>
    real.transaction((tx) => work(tx).then(() => Promise.reject(new Error('died'))));
  await expect(pause(agent, { ...purser.services, db: { ...real, transaction } })).rejects.toThrow('died');
  expect(await receiver.list()).toEqual([]);

  await pause(agent, { ...purser.services, notify: { send: () => Promise.reject(new Error('lost')) } });
  await edit((await receiver.list())[0].id, { dueAt: new Date(0) });
  await Promise.all(Array.from({ length: 6 }, () => retryDeliveries(purser.services)));
  expect((await receiver.latest(({ status }) => status === 'delivered')).attempts).toBe(2);
  expect(await receiver.verified(1)).toMatchObject([{ type: 'agent.paused' }]);
});

test('a large batch all arrives', async () => {
  const receiver = await listen();
  await changeAgent(purser.services, (await newAgent()).id, SYSTEM, async ({ locked }) => {
    for (let count = 0; count < 30; count++) locked.record({ event: 'agent.paused' });
  });
  expect(new Set((await receiver.verified(30)).map(({ data }) => data.sequence)).size).toBe(30);
});

test('bad webhooks are refused, private targets outside development mode, and an eleventh', async () => {
  const { url } = purser;
  for (const body of [
    { url: 'ftp://a.invalid' },
    { url: 'nonsense' },
    { url, events: ['x'] },
    { url, format: 'x' },
  ])
    expect((await owner.post('/v1/webhooks', body)).status).toBe(400);
  const production = {
    ...purser.services,
    webhooks: readLocalSettings({ API_KEYS: `${newKey()}:acme` }).webhooks,
  };
  await expect(
    createWebhook(production, 'acme', { url: url.replace('http', 'https'), format: 'standard' }),
  ).rejects.toThrow('url: must be a public host');
  const replies = await Promise.all(Array.from({ length: 11 }, () => owner.post('/v1/webhooks', { url })));
  expect(replies.flatMap(({ body }) => body.code ?? [])).toEqual(['too_many_webhooks']);
});
