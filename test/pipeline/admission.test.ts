import { afterAll, beforeAll, expect, test } from 'vitest';
import { oldestFirst, verifyChain } from '../../lib/cli/audit/chain.ts';
import { createClient } from '../../lib/client/index.ts';
import { startPurser } from '../support/purser.ts';

// An agent's first payment takes the long way, and those after it one statement. No caller can tell which.

let purser;
beforeAll(async () => {
  purser = await startPurser();
});
afterAll(() => purser.stop());

const outcome = ({ body }) => body.rule ?? body.code ?? body.decision.rule ?? body.decision.result;

async function known(policy) {
  const agent = await purser.agent(policy);
  expect((await agent.pay('1')).body.status).toBe('confirmed');
  return agent;
}

test.each([
  [{ dailySpendingLimit: '10' }, '5', 'daily_limit'],
  [{ monthlySpendingLimit: '10' }, '5', 'monthly_limit'],
  [{ dailyApprovalThreshold: '10' }, '4.9999999', 'approval_threshold'],
])('Bounded: %o allows the last stroop, and not the next', async (limits, last, rule) => {
  const agent = await known({ limits: { XLM: limits } });
  const replies = [await agent.submit('4'), await agent.submit(last), await agent.submit('0.0000001')];
  expect(replies.map(outcome)).toEqual(['allow', 'allow', rule]);
});

test('Bounded: so does the fee limit', async () => {
  const agent = await known({ dailyFeeLimit: '0.00002' });
  expect([outcome(await agent.pay('1')), (await agent.submit('1')).status]).toEqual(['allow', 403]);
});

test.each([
  ['destination', (agent) => agent.setPolicy({ blockedDestinations: [agent.payee] })],
  ['agent_status', (agent) => purser.owner.patch(agent.path, { status: 'paused' })],
  ['type', (agent) => purser.owner.patch(agent.path, { capabilities: ['trustline'] })],
  ['kill_switch', () => purser.operator.put('/v1/kill-switch', { engaged: true })],
])('the very next payment is denied by %s', async (rule, change) => {
  const agent = await known();
  expect((await change(agent)).status).toBe(200);
  const reply = await agent.submit('1');
  await purser.operator.put('/v1/kill-switch', { engaged: false });
  expect([reply.status, reply.body.rule]).toEqual([403, rule]);
});

test('Recorded: its record is like any other, whatever its text, and a repeat makes none', async () => {
  const agent = await known();
  const reason = '"previousHash":0,"sequence":0,"time":0 \\ é 😀 \u2028\t';
  const send = () => agent.pay('2', { reason }, { 'idempotency-key': 'once' });
  const [{ body }, { body: again }] = [await send(), await send()];
  expect([body.status, again.id, again.createdAt]).toEqual(['confirmed', body.id, body.createdAt]);

  const client = createClient({ url: purser.url, apiKey: purser.owner.key });
  const records = [];
  for await (const record of oldestFirst(client.agents.activity(agent.id))) records.push(record);
  const lines = records.map((record) => JSON.stringify(record));
  expect((await verifyChain(lines, records.at(-1).hash, () => {})).broken).toBeNull();
  const [first, second, ...others] = records.filter(({ event }) => event === 'intent.admitted');
  expect([Object.keys(second), others]).toEqual([Object.keys(first), []]);
  expect(second).toMatchObject({ time: body.createdAt, intent: { reason }, actor: first.actor });
});
