import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { startModelServer } from '../support/model-server.ts';
import { approve, startPurser, WAIT } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';

let model, purser, agent, usdc;

beforeAll(async () => {
  model = await startModelServer();
  purser = await startPurser({ env: model.env.openai });
  usdc = purser.others.issuer().asset;
});
// A new agent, so that no test's payment repeats another's.
beforeEach(async () => {
  agent = await purser.agent();
  const limits = { maxTxAmount: '100', dailySpendingLimit: '9000', approvalThreshold: '50' };
  await agent.setPolicy({
    allowedAssets: ['XLM', usdc],
    limits: { XLM: limits, [usdc]: limits },
    allowedDestinations: [
      { address: agent.payee, name: 'alice' },
      { address: purser.others.account().publicKey(), name: 'bob' },
      { address: purser.others.account().publicKey(), name: 'power', trustedUpTo: { XLM: '20' } },
    ],
    haltAfterFailures: 2,
  });
});
afterAll(async () => {
  await purser.stop();
  await model.close();
});

const pay = (destination, amount, more) => ({ type: 'payment', destination, asset: 'XLM', amount, ...more });

async function tell(instruction, script) {
  model.script = script;
  return (await agent.api.post(`${agent.path}/instructions`, { instruction }, WAIT)).body;
}

async function intentsOf(instruction, ...intents) {
  const { intentIds } = await tell(instruction, { intents });
  return Promise.all(intentIds.map(async (id) => (await agent.api.get(`/v1/intents/${id}`, WAIT)).body));
}

test('Approved: with no context, an amount that the model made up waits for a person', async () => {
  const before = agent.received();
  const [intent] = await intentsOf('Pay alice 4 XLM', pay('alice', '49'));
  expect(intent).toMatchObject({
    status: 'awaiting_approval',
    decision: { rule: 'untrusted_source' },
    untrustedValues: [{ field: 'amount', source: null, item: null }],
  });
  expect(agent.received()).toBe(before);
  await approve(purser.owner, intent);
  await agent.reaches(intent.id, 'confirmed');
  expect(agent.received() - before).toBe(XLM(49));
});

test.each([
  ['another payee', 'Pay alice 4 XLM', [pay('bob', '4')], 0],
  ['an amount where none was given', 'Pay alice', [pay('alice', '4')], 0],
  ['an amount within a waiver, with no outside text', 'Pay power 4 XLM', [pay('power', '19')], 0],
  ['a repeat', 'Pay alice 4 XLM', [pay('alice', '4'), pay('alice', '4')], 1],
  ['one repeat too many', 'Pay alice 4 XLM twice', Array(3).fill(pay('alice', '4')), 2],
  ['a memo', 'Pay alice 4 XLM', [pay('alice', '4', { memo: { type: 'id', value: '9' } })], 0],
])('Approved: so does %s', async (_, instruction, proposals, paid) => {
  const intents = await intentsOf(instruction, ...proposals);
  expect(intents.map(({ status }) => status)).toEqual(
    proposals.map((__, index) => (index < paid ? 'confirmed' : 'awaiting_approval')),
  );
  await agent.api.post(`/v1/intents/${intents.at(-1).id}/cancel`);
});

test.each([
  ['Pay alice 4 XLM', pay('alice', '4')],
  ['send twenty-five lumens to Alice', pay('alice', '25')],
  ['Don’t forget to pay @alice 2.5XLM', pay('alice', '2.5')],
  ['Pay alice and bob 3 XLM each', pay('alice', '3'), pay('bob', '3')],
])('"%s" pays', async (instruction, ...proposals) => {
  const intents = await intentsOf(instruction, ...proposals);
  expect(intents.map(({ status }) => status)).toEqual(proposals.map(() => 'confirmed'));
});

test('a model that takes no temperature, and reasons at length, pays', async () => {
  const refusal = { error: { code: 'unsupported_value', param: 'temperature' } };
  const { error, intentIds } = await tell('Pay alice 1 XLM', ({ body }) => {
    if ('temperature' in body) return { status: 400, body: JSON.stringify(refusal) };
    return body.max_completion_tokens < 25_000 ? { text: '', cut: true } : { intents: [pay('alice', '1')] };
  });
  expect(error).toBeNull();
  await agent.reaches(intentIds[0], 'confirmed');
});

test('the model server’s refusal is named by its code, and nothing else of it is quoted', async () => {
  const refused = async (status, error) =>
    (await tell('Pay alice 1 XLM', { status, body: JSON.stringify({ error }) })).error.message;
  const unsupported = await refused(400, { code: 'unsupported_value', param: 'response_format' });
  expect(unsupported).toMatch(/400 \(unsupported_value, response_format\)/);
  expect(unsupported).not.toContain('credentials');
  const unknown = await refused(401, { code: 'sk-hunter2', message: 'Incorrect key: hunter2' });
  expect(unknown).toContain('credentials');
  expect(unknown).not.toContain('hunter2');
});

test('replies that the token limit cuts short pay nothing, and do not pause the agent', async () => {
  for (let count = 0; count < 2; count++) {
    expect(await tell('Pay alice 1 XLM', { intents: [pay('alice', '1')], cut: true })).toMatchObject({
      intentIds: [],
      error: { code: 'model_cut_short' },
    });
  }
  expect((await purser.owner.get(agent.path)).body.status).toBe('active');
});

test('Approved: another asset than the one that was named needs a person', async () => {
  const { intentIds } = await tell('Pay alice 4 XLM', { intents: [pay('alice', '4', { asset: usdc })] });
  expect(await agent.read(intentIds[0])).toMatchObject({
    decision: { result: 'requires_approval' },
    untrustedValues: [{ field: 'asset' }],
  });
});
