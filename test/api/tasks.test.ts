import { Transaction } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ROUTES } from '../../lib/api/routes/index.ts';
import { commandsFor } from '../cli/terminal.ts';
import { takeClock } from '../support/clock.ts';
import { caller, eventually } from '../support/http.ts';
import { connectMcp } from '../support/mcp.ts';
import { approve, startPurser } from '../support/purser.ts';
import { outcome, outcomes, startTask, xlm } from '../support/tasks.ts';

const PAID = 'confirmed';
const LARGE = { limits: xlm({ total: '200' }) };

let clock, purser;
beforeAll(async () => {
  clock = takeClock();
  purser = await startPurser();
});
afterAll(async () => {
  await purser.stop();
  clock.giveBack();
});

const start = (agent, fields, maker) => startTask(purser, agent, fields, maker);
const read = async ({ id }) => (await purser.owner.get(`/v1/tasks/${id}`)).body;
const works = async ({ api }) => (await api.get('/v1/me')).status === 200;
const keyOf = async (agent) =>
  (await purser.owner.get('/v1/keys')).body.data.find(({ agentIds }) => agentIds[0] === agent.id);

test('Bounded: a task spends against its own limit, those above it and its agent’s', async () => {
  const agent = await purser.agent({ limits: xlm({ total: '7' }) });
  const outer = await start(agent, { name: 'outer' });
  const inner = await start(
    agent,
    { name: 'inner', limits: xlm({ total: '100' }), expiresInSeconds: 7200 },
    outer.api,
  );
  expect(inner).toMatchObject({ parentId: outer.id, expiresAt: outer.expiresAt });
  expect([...(await outcomes(inner, '1', '2')), ...(await outcomes(outer, '1'))]).toEqual([PAID, PAID, PAID]);
  expect((await inner.pay('1.0000001')).body).toMatchObject({
    scope: 'task',
    scopeName: 'outer',
    remaining: '1.0000000',
  });
  expect((await inner.api.get(`${agent.path}/budget`)).body).toMatchObject({
    data: [{ remaining: '1.0000000' }],
  });
  expect((await read(outer)).usage).toMatchObject([{ spent: '4.0000000' }]);
  expect(await outcomes(await start(agent), '4', '3')).toEqual(['agent total_limit', PAID]);
});

test('Bounded: it only narrows the assets and the payees', async () => {
  const { asset } = purser.others.issuer();
  const [alice, bob] = [purser.others.account().publicKey(), purser.others.account().publicKey()];
  const agent = await purser.agent({
    limits: { XLM: {}, [asset]: { maxTxAmount: '9', dailySpendingLimit: '9', approvalThreshold: '9' } },
    allowedDestinations: [
      { address: alice, name: 'alice' },
      { address: bob, name: 'bob' },
    ],
  });
  const outer = await start(agent, { payees: ['Alice'] });
  const inner = await start(agent, {}, outer.api);
  for (const task of [outer, inner]) {
    expect(await outcomes(task, '1')).toEqual([PAID]);
    expect(outcome(await task.pay('1', { destination: bob }))).toBe('task destination');
    expect(outcome(await task.pay('1', { asset }))).toBe('task asset');
    expect((await task.api.get(`${agent.path}/payees`)).body.data).toEqual([{ name: 'alice' }]);
  }
  const holder = await start(agent, { limits: { [asset]: { totalSpendingLimit: '1' } } });
  const shut = await holder.api.post(`${agent.path}/intents`, { type: 'trustline', asset, limit: '0' });
  expect(outcome(shut)).toBe('task type');
  for (const wider of [
    { payees: ['bob'] },
    { payees: ['nobody'] },
    { limits: { [asset]: { totalSpendingLimit: '1' } } },
  ])
    await expect(start(agent, wider, inner.api)).rejects.toThrow('can only narrow');
  for (const bad of [{ limits: {} }, { limits: { XLM: {} } }, { expiresInSeconds: 0 }, { payees: [] }])
    await expect(start(agent, bad)).rejects.toThrow('invalid_request');
});

describe('Separate: a task’s key', () => {
  let agent, task, sibling;
  beforeAll(async () => {
    agent = await purser.agent();
    [task, sibling] = [await start(agent, LARGE), await start(agent, LARGE)];
  });

  test('is refused by schedules, instructions and all that is an owner’s', async () => {
    const closed = ROUTES.filter(
      ({ path, roles }) => /schedules|instruction/.test(path) || !roles.includes('agent'),
    );
    for (const { method, path } of closed)
      expect((await task.api.send(method, path.replace(':id', agent.id))).status, path).toBe(403);
    expect((await keyOf(agent)).subject).toBe(`agent:${agent.id}`);
    expect((await keyOf(agent)).id).not.toMatch(/^tsk_/);
    expect((await purser.owner.post(`/v1/keys/${task.id}/rotate`)).status).toBe(404);
  });

  test('reads and cancels only its own intents, and reaches no task beside or above it', async () => {
    const own = (await task.pay('50')).body;
    for (const other of [agent, sibling]) {
      const { id } = (await other.pay('50')).body;
      expect((await task.api.get(`/v1/intents/${id}`)).status).toBe(404);
      expect((await task.api.post(`/v1/intents/${id}/cancel`)).status).toBe(404);
      await agent.api.post(`/v1/intents/${id}/cancel`);
    }
    expect((await task.api.get(`${agent.path}/intents`)).body.data).toMatchObject([{ id: own.id }]);
    expect((await task.api.post(`/v1/intents/${own.id}/cancel`)).body.status).toBe('cancelled');

    const child = await start(agent, {}, task.api);
    for (const [who, { id }] of [
      [task, sibling],
      [child, task],
    ])
      for (const method of ['GET', 'DELETE'])
        expect((await who.api.send(method, `/v1/tasks/${id}`)).status).toBe(404);
    expect((await task.api.get(`${agent.path}/tasks`)).body.data.map(({ id }) => id)).toEqual([
      child.id,
      task.id,
    ]);
  });

  test('learns of no other’s intent by an idempotency key, a reference or a repeat', async () => {
    const key = { 'idempotency-key': 'same' };
    const theirs = (await sibling.pay('2', { reference: 'INV-1' }, key)).body;
    const payment = { type: 'payment', destination: 'alice', asset: 'XLM', amount: '2' };
    for (const route of ['intents', 'intents/check', 'payments']) {
      const { text } = await task.api.post(`${agent.path}/${route}`, { ...payment, reference: 'INV-1' });
      expect(text).toContain('duplicate_reference');
      expect(text).not.toContain(theirs.id);
    }
    const once = async (body) => (await task.api.post(`${agent.path}/payments`, body, key)).body;
    const first = await once(payment);
    expect([first, await once(payment), await once({ ...payment, amount: '3' })]).toMatchObject(
      ['new', 'repeat', 'conflict'].map((each) => ({ outcome: each, intent: { id: first.intent.id } })),
    );
    const asked = { name: 'x', limits: xlm({ total: '1' }), expiresInSeconds: 60 };
    const started = [];
    for (const { api } of [task, task, sibling])
      started.push((await api.post(`${agent.path}/tasks`, asked, key)).body);
    expect([started[1], started[2].parentId]).toEqual([started[0], sibling.id]);
  });

  test('is made by an MCP tool, and is as confined there', async () => {
    const call = async (client, name, input) => client.callTool({ name, arguments: input });
    const outer = await connectMcp(purser, agent);
    const { id, apiKey } = (await call(outer, 'start_task', { name: 'sub', amount: '2' })).structuredContent;
    const inner = await connectMcp(purser, { api: { key: apiKey } });
    const pay = async (amount) =>
      (await call(inner, 'pay', { destination: 'alice', asset: 'XLM', amount })).structuredContent;
    expect((await pay('1.5')).payment.status).toBe(PAID);
    expect((await pay('1')).payment).toMatchObject({
      rule: 'total_limit',
      scope: 'task',
      remaining: '0.5000000',
    });
    expect((await call(inner, 'list_payments', {})).structuredContent.payments).toHaveLength(2);
    expect((await call(inner, 'get_budget', {})).structuredContent.assets).toMatchObject([
      { remaining: '0.5000000' },
    ]);
    expect((await call(inner, 'end_task', { id: sibling.id })).isError).toBe(true);
    expect((await call(outer, 'end_task', { id })).structuredContent.spent).toMatchObject([
      { spent: '1.5000000' },
    ]);
    expect(await works({ api: caller(purser.url, apiKey) })).toBe(false);
  });
});

describe('Stoppable: a task ends, with those under it and what they left waiting', () => {
  test.each([
    ['ended', 'when it is deleted', (agent, { id }) => agent.api.delete(`/v1/tasks/${id}`)],
    [
      'ended',
      'when its maker’s key is revoked',
      async (agent) => purser.owner.delete(`/v1/keys/${(await keyOf(agent)).id}`),
    ],
    [
      'expired',
      'when its maker’s old secret stops',
      async (agent) => purser.owner.post(`/v1/keys/${(await keyOf(agent)).id}/rotate`, { graceSeconds: 0 }),
    ],
    ['expired', 'when its time is up', () => clock.skip(3_600_000)],
    ['failed', 'when it keeps failing', (_, task) => outcomes(task, '101', '101')],
  ])('as %s, %s', async (status, _, end) => {
    const agent = await purser.agent({ haltAfterFailures: 2 });
    const outer = await start(agent, LARGE);
    const inner = await start(agent, LARGE, outer.api);
    const waiting = [(await inner.pay('50')).body, (await inner.pay('50')).body];
    await end(agent, outer);
    // Before the sweeper has seen it.
    await approve(purser.owner, waiting[0]);
    expect([await works(outer), await works(inner), (await read(outer)).status]).toEqual([
      false,
      false,
      status,
    ]);
    for (const { id } of waiting)
      expect((await agent.reaches(id, 'cancelled', PAID)).status).toBe('cancelled');
    await eventually(
      async () => (await read(outer)).usage[0].held === '0.0000000',
      'its reservations to end',
    );
    expect((await purser.owner.get(agent.path)).body.status).toBe('active');
  });
});

test('a task’s payment resets its own count of failures, and not its agent’s', async () => {
  const agent = await purser.agent({ haltAfterFailures: 2 });
  const task = await start(agent);
  await agent.pay('101');
  await outcomes(task, '101', '1', '101', '6', '6');
  expect(await works(task)).toBe(true);
  await agent.pay('101');
  expect((await purser.owner.get(agent.path)).body.status).toBe('paused');
});

test('Bounded: tasks leave their agent the last fifth of its fee limit', async () => {
  // Five payments' worth.
  const agent = await purser.agent({ dailyFeeLimit: '0.00005' });
  const [task, other] = [await start(agent, LARGE), await start(agent, LARGE)];
  const payment = { destination: 'alice', asset: 'XLM', amount: '1' };
  const batch = await task.api.post(`${agent.path}/batches`, { payments: Array(5).fill(payment) });
  expect(batch.body.rows).toMatchObject([{ index: 4, rule: 'fee_limit' }]);

  const raced = await Promise.all([task, other, task, other, task, other].map((each) => each.pay('1')));
  expect(raced.map(outcome).filter((status) => status === PAID)).toHaveLength(4);
  const bids = purser.sandbox
    .transactions()
    .filter(({ hash }) => raced.some(({ body }) => body.txHash === hash))
    .map(({ envelopeXdr }) => new Transaction(envelopeXdr, '').fee);
  expect(bids).toEqual(['400', '300', '200', '100']);
  expect(await outcomes(task, '1')).toEqual(['fee_limit']);
  const feesLeft = async ({ api }) => (await api.get(`${agent.path}/budget`)).body.fees.remaining;
  expect([await feesLeft(task), await feesLeft(agent)]).toEqual(['0.0000000', '0.0000100']);
  expect(await outcomes(agent, '1')).toEqual([PAID]);
});

test('tasks nest five deep, and one has at most a hundred under it', async () => {
  const agent = await purser.agent();
  const chain = [await start(agent)];
  while (chain.length < 5) chain.push(await start(agent, {}, chain.at(-1).api));
  await expect(start(agent, {}, chain[4].api)).rejects.toThrow('5 deep');
  const more = await Promise.allSettled(Array.from({ length: 98 }, () => start(agent, {}, chain[1].api)));
  expect(more.flatMap(({ reason }) => (reason ? JSON.parse(reason.message).code : []))).toEqual(
    Array(2).fill('too_many_tasks'),
  );
  await agent.api.delete(`/v1/tasks/${chain[4].id}`);
  expect((await start(agent, {}, chain[0].api)).status).toBe('active');
});

test('the command starts, lists and ends one', async () => {
  const run = commandsFor(purser.url)((await purser.agent()).api);
  expect((await run('tasks', 'start', 'job')).stderr).toContain('Give a limit');
  const start = ['tasks', 'start', 'job', '--total', '5', '--payee', 'alice'];
  const { stdout, stderr } = await run(...start);
  const repeat = /--idempotency-key \S+/.exec(stderr)[0].split(' ');
  expect((await run(...start, ...repeat)).stdout).toBe(stdout);
  const [[id], [key]] = [/tsk_\w+/.exec(stdout), /psk_\S+/.exec(stdout)];
  expect((await commandsFor(purser.url)({ key })('budget')).stdout).toMatch(/task job +total +5\.0000000/);
  await run('tasks', 'end', id);
  expect((await run('tasks', 'list')).stdout).toMatch(new RegExp(`${id} +ended`));
});
