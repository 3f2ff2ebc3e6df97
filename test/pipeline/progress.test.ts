import { afterAll, beforeAll, expect, test } from 'vitest';
import { STAGES } from '../../lib/core/progress.ts';
import { command } from '../cli/terminal.ts';
import { eventually } from '../support/http.ts';
import { approve, startPurser, WAIT } from '../support/purser.ts';

let purser;
beforeAll(async () => void (purser = await startPurser({ faults: true, env: { CHANNEL_ACCOUNTS: '0' } })));
afterAll(() => purser?.stop());

const logged = () => purser.logs.map((line) => JSON.parse(line));
const waitsFor = (agent, id, code) =>
  eventually(async () => {
    const { waitingFor } = await agent.read(id);
    return waitingFor?.code === code && waitingFor;
  }, `the intent to wait for ${code}`);

test('one id follows each request through the api, the pipeline and the signer, and no other', async () => {
  const agent = await purser.agent();
  const replies = await Promise.all(['1', '2', '3', '4'].map((amount) => agent.pay(amount)));
  for (const { headers, body } of replies) {
    const requestId = headers.get('x-request-id');
    expect(body).toMatchObject({ status: 'confirmed', requestId, waitingFor: null });
    const own = logged().filter((line) => line.requestId === requestId);
    expect(own.map(({ event }) => event)).toEqual(
      expect.arrayContaining(['request', 'intent.admitted', 'signer_signed', 'intent.confirmed']),
    );
    expect(new Set(own.flatMap(({ intentId }) => intentId ?? []))).toEqual(new Set([body.id]));
  }
});

test('each gate has its time, a wait for approval is gate 3’s, and they add up to the intent’s age', async () => {
  const agent = await purser.agent();
  const { body: asked } = await agent.pay('60');
  expect(asked.waitingFor.code).toBe('approval');
  await new Promise((resolve) => setTimeout(resolve, 300));
  await approve(purser.owner, asked);
  const { timings, createdAt, updatedAt } = (await agent.api.get(`/v1/intents/${asked.id}`, WAIT)).body;
  expect(Object.keys(timings)).toEqual(STAGES);
  expect(timings.authorise).toBeGreaterThan(250);
  for (const stage of ['validate', 'build', 'simulate', 'sign', 'record'])
    expect(timings[stage]).toBeGreaterThan(0);
  const stored = STAGES.slice(2).reduce((sum, stage) => sum + timings[stage], 0);
  expect(stored / (Date.parse(updatedAt) - Date.parse(createdAt))).toBeCloseTo(1, 0);
});

test('an intent says that it waits for a hold, the ledger, or a lane with how many are ahead', async () => {
  const [agent, other] = [await purser.agent(), await purser.agent()];
  await purser.operator.put('/v1/hold', { engaged: true });
  const { body: first } = await agent.submit('1');
  expect((await agent.read(first.id)).waitingFor.code).toBe('hold');

  purser.proxy.intercept((request) => (request.kind === 'submit' ? 'drop' : request.forward()));
  await purser.operator.put('/v1/hold', { engaged: false });
  await waitsFor(agent, first.id, 'ledger');
  const line = [];
  for (const each of [other, other, agent, agent, agent]) {
    const { id } = (await each.submit('1')).body;
    await waitsFor(each, id, each === other && line.length === 0 ? 'ledger' : 'lane');
    line.push(id);
  }
  const { data } = (await agent.api.get(`${agent.path}/intents`)).body;
  expect(data.map(({ waitingFor }) => waitingFor.ahead)).toEqual([2, 1, 0, undefined]);
  const env = { PURSER_URL: purser.url, PURSER_API_KEY: purser.owner.key };
  const { stdout } = await command(['intents', 'show', line.at(-1)], { env });
  expect(stdout).toContain('Waiting for a lane, behind 2 of this agent’s intents.');

  purser.proxy.intercept(null);
  expect((await agent.reaches(line.at(-1), 'confirmed')).timings.queue).toBeGreaterThan(0);
});
