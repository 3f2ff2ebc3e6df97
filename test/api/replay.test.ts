import { Keypair } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { replay } from '../../lib/policy/replay.ts';
import { policySchema } from '../../lib/policy/schema.ts';
import { caller } from '../support/http.ts';
import { startPurser, WAIT } from '../support/purser.ts';

let purser;
let agent;
const ids = {};
const limits = { dailySpendingLimit: '100' };

beforeAll(async () => {
  purser = await startPurser();
  agent = await purser.agent({ limits: { XLM: limits } });
  const pay = async (name, amount) => {
    const { body } = await agent.pay(amount);
    ids[name] = body.id ?? body.intentId;
  };
  await pay('first', '30');
  await pay('held', '60');
  await pay('crowdedOut', '20');
  await agent.api.post(`/v1/intents/${ids.held}/cancel`);
  await pay('last', '40');
});
afterAll(() => purser.stop());

const draft = async (changes, query = '') =>
  purser.owner.post(`${agent.path}/policy/replay${query}`, {
    ...agent.policy,
    limits: { XLM: { ...limits, ...changes } },
  });
const changesIn = ({ body }) =>
  body.data.map(({ id, was, would }) => [id, was.result, would.result, would.rule]);

test('the policy in force changes nothing, though a hold came and went', async () => {
  expect((await draft({})).body).toEqual({ replayed: 4, truncated: false, changed: 0, data: [] });
});

test('what a draft denies frees its budget, and what it admits uses it', async () => {
  expect(changesIn(await draft({ dailySpendingLimit: '80' }))).toEqual([
    [ids.last, 'allow', 'deny', 'daily_limit'],
    [ids.crowdedOut, 'deny', 'allow', null],
    [ids.held, 'requires_approval', 'deny', 'daily_limit'],
  ]);
  expect((await purser.owner.get(`${agent.path}/policy`)).body.limits.XLM.dailySpendingLimit).toBe(
    '100.0000000',
  );
});

test('it is bounded, and says when it left intents out', async () => {
  expect((await draft({ maxTxAmount: '1' }, '?last=1')).body).toMatchObject({
    replayed: 1,
    truncated: true,
    changed: 1,
  });
  expect((await draft({}, '?last=10001')).status).toBe(400);
  expect((await draft({ maxTxAmount: '1e3' })).body.code).toBe('invalid_policy');
});

test('the daily total starts again at midnight, and the monthly one with the month', () => {
  const destination = Keypair.random().publicKey();
  const history = ['01-29T10', '01-29T23', '01-30T00', '01-31T00', '02-01T00'].map((hour) => ({
    hour,
    intent: { type: 'payment', destination, asset: 'XLM', amount: '10' },
    status: 'confirmed',
    decision: { result: 'allow', rule: null },
    untrustedValues: null,
    fee: 100n,
    createdAt: new Date(`2026-${hour}:00:00Z`),
    updatedAt: new Date(`2026-${hour}:00:05Z`),
  }));
  const policy = policySchema.parse({
    allowedDestinations: [destination],
    limits: { XLM: { dailySpendingLimit: '10', monthlySpendingLimit: '20' } },
  });
  const inForce = policySchema.parse({ allowedDestinations: [destination] });
  const changes = replay({ inForce, draft: policy }, { capabilities: ['payment'] }, history);
  expect(changes.map(({ past, would }) => [past.hour, would.rule])).toEqual([
    ['01-29T23', 'daily_limit'],
    ['01-31T00', 'monthly_limit'],
  ]);
});

test('a lower fee limit stops a task’s payments before its agent’s', async () => {
  const busy = await purser.agent();
  const made = await busy.api.post(`${busy.path}/tasks`, {
    name: 'job',
    limits: { XLM: { totalSpendingLimit: '5' } },
    expiresInSeconds: 600,
  });
  await busy.pay('1');
  const payment = { type: 'payment', destination: 'alice', asset: 'XLM', amount: '1' };
  const { body } = await caller(purser.url, made.body.apiKey).post(`${busy.path}/intents`, payment, WAIT);
  // Room for two fees of 100 stroops, but not beside the fifth that is kept back.
  const lower = { ...busy.policy, dailyFeeLimit: '0.000024' };
  expect(changesIn(await purser.owner.post(`${busy.path}/policy/replay`, lower))).toEqual([
    [body.id, 'allow', 'deny', 'fee_limit'],
  ]);
});
