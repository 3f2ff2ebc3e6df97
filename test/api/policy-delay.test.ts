import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { eq } from 'drizzle-orm';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { changeAgent } from '../../lib/pipeline/unit-of-work.ts';
import { applyDuePolicies, writePolicy } from '../../lib/agents/policy-changes.ts';
import { SYSTEM } from '../../lib/pipeline/services.ts';
import { policySchema } from '../../lib/policy/schema.ts';
import { policyChanges } from '../../lib/agents/tables.ts';
import { commandsFor, saved } from '../cli/terminal.ts';
import { eventually } from '../support/http.ts';
import { startPurser } from '../support/purser.ts';
import { BUT_DEPOSITS } from './receiver.ts';

let purser;

beforeAll(async () => {
  purser = await startPurser({ env: { POLICY_DELAY_SECONDS: '3600' } });
});
afterAll(() => purser.stop());

const most = (maxTxAmount) => ({ limits: { XLM: { maxTxAmount, approvalThreshold: '400' } } });
const pending = async (agent) => (await purser.owner.get(`${agent.path}/policy-changes`)).body.data;
const limit = async (agent) =>
  Number((await purser.owner.get(`${agent.path}/policy`)).body.limits.XLM.maxTxAmount);
const events = async (agent) =>
  (await purser.owner.get(`${agent.path}/activity`)).body.data.map(({ event }) => event);

const makeDue = (agent) =>
  purser.services.db.sql
    .update(policyChanges)
    .set({ effectiveAt: new Date(0) })
    .where(eq(policyChanges.agentId, agent.id));

async function passDelay(agent) {
  await makeDue(agent);
  await applyDuePolicies(purser.services);
}

test('a loosening change waits out the delay, and the sweeper then applies it', async () => {
  const agent = await purser.agent(most('10'));
  const { status, body, headers } = await agent.setPolicy(most('20'));
  expect([status, headers.get('etag')]).toEqual([202, '"1"']);
  expect(body).toMatchObject({ loosens: ['limits'], requestedBy: 'olivia' });
  expect(Date.parse(body.effectiveAt) - Date.parse(body.createdAt)).toBe(3_600_000);
  expect((await agent.setPolicy(most('20'))).body).toEqual(body);
  await applyDuePolicies(purser.services);
  expect(await pending(agent)).toEqual([body]);
  expect((await agent.pay('15')).text).toContain('max_amount');

  await makeDue(agent);
  await eventually(async () => (await limit(agent)) === 20, 'the sweeper');
  expect((await agent.pay('15')).body.status).toBe('confirmed');
  expect(await events(agent)).toEqual(
    expect.arrayContaining(['policy.change_pending', 'policy.change_applied']),
  );
});

test('a tightening is immediate, and no change that waited undoes it', async () => {
  const agent = await purser.agent(most('10'));
  await agent.setPolicy(most('20'));
  expect((await agent.setPolicy(most('5'))).status).toBe(200);
  expect(await pending(agent)).toEqual([]);
  await passDelay(agent);
  expect(await limit(agent)).toBe(5);
});

test('a change is dropped if the policy was replaced by a release that knows nothing of it', async () => {
  const agent = await purser.agent(most('10'));
  await agent.setPolicy(most('20'));
  await changeAgent(purser.services, agent.id, SYSTEM, ({ locked }) =>
    writePolicy(locked, policySchema.parse(most('5'))),
  );
  await passDelay(agent);
  expect(await limit(agent)).toBe(5);
  expect((await events(agent))[0]).toBe('policy.change_cancelled');
});

test('a further loosening starts afresh, and nothing is applied during a hold', async () => {
  const agent = await purser.agent(most('10'));
  await purser.operator.put('/v1/hold', { engaged: true });
  await agent.setPolicy(most('20'));
  await passDelay(agent);
  expect(await limit(agent)).toBe(10);
  await agent.setPolicy(most('30'));
  await purser.operator.put('/v1/hold', { engaged: false });
  await applyDuePolicies(purser.services);
  expect(await limit(agent)).toBe(10);
  await passDelay(agent);
  expect(await limit(agent)).toBe(30);
});

test('a capability that is lost goes at once, and one that is gained waits', async () => {
  const agent = await purser.agent({}, { capabilities: ['payment'] });
  const set = async (capabilities) =>
    (await purser.owner.patch(agent.path, { capabilities })).body.capabilities;
  expect(await set(['trustline'])).toEqual([]);
  expect(await pending(agent)).toMatchObject([{ capabilities: ['trustline'], loosens: ['capabilities'] }]);
  await passDelay(agent);
  expect((await purser.owner.get(agent.path)).body.capabilities).toEqual(['trustline']);

  await set(['trustline', 'payment']);
  await set([]);
  await passDelay(agent);
  expect((await purser.owner.get(agent.path)).body.capabilities).toEqual([]);
});

test('the command announces, shows and cancels a change', async () => {
  const agent = await purser.agent(most('10'));
  const cli = commandsFor(purser.url)(purser.owner);
  const file = await saved(JSON.stringify({ ...agent.policy, ...most('20') }));
  expect((await cli('policy', 'apply', file, '-a', agent.id, '--yes')).stdout).toContain(
    'None of this change',
  );
  const [{ id }] = await pending(agent);
  expect((await cli('policy', 'show', '-a', agent.id)).stderr).toContain(`purser policy cancel ${id}`);
  expect((await cli('policy', 'pending', '-a', agent.id)).stdout).toMatch(/\+ limits\.XLM\.maxTxAmount: "20/);
  expect((await cli('policy', 'cancel', id)).code).toBe(0);
  expect((await cli('policy', 'cancel', id)).code).toBe(1);
  await passDelay(agent);
  expect(await limit(agent)).toBe(10);
});

test('a webhook is told when a change waits, and when it is cancelled', async () => {
  const got = [];
  const receiver = createServer(async (request, response) => {
    got.push(await json(request));
    response.end();
  });
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  // Development mode, where a receiver on loopback is allowed.
  const dev = await startPurser({ env: { API_KEYS: '', POLICY_DELAY_SECONDS: '3600' } });
  const owner = dev.anonymous;
  try {
    await owner.post('/v1/webhooks', {
      url: `http://127.0.0.1:${receiver.address().port}`,
      events: BUT_DEPOSITS,
    });
    const { id } = (await owner.post('/v1/agents', { name: 'test' })).body;
    const change = (await owner.put(`/v1/agents/${id}/policy`, { dailyFeeLimit: '6' })).body;
    await owner.delete(`/v1/policy-changes/${change.id}`);
    await eventually(() => got.length === 2, 'both events');
    const about = { agentId: id, policyChangeId: change.id, loosens: ['dailyFeeLimit'] };
    expect(got.toSorted((a, b) => a.data.sequence - b.data.sequence)).toMatchObject([
      { type: 'policy.change_pending', data: { ...about, effectiveAt: change.effectiveAt } },
      { type: 'policy.change_cancelled', data: about },
    ]);
  } finally {
    await dev.stop();
    receiver.close().closeAllConnections();
  }
});
