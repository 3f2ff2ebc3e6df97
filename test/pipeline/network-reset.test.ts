import { expect, onTestFinished, test } from 'vitest';
import { createSandbox } from '../../lib/sandbox/index.ts';
import { commandsFor } from '../cli/terminal.ts';
import { settledStatement } from '../support/books.ts';
import { takeClock } from '../support/clock.ts';
import { eventually } from '../support/http.ts';
import { startPurser } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';

const PATIENT = { timeout: 15_000 };

test.each([
  ['horizon', 'is lower', 1],
  ['rpc', 'is lower', 1],
  ['horizon', 'has already passed the old one', 5000],
  ['rpc', 'has already passed the old one', 5000],
])('Once, Truthful: on %s, a network that was reset and %s is not believed', async (ledger, _, height) => {
  const clock = takeClock();
  const purser = await startPurser({ ledger, faults: true, env: { SWEEP_SECONDS: '0.3' } });
  onTestFinished(() => purser.stop().finally(clock.giveBack));
  const { proxy, sandbox } = purser;
  const [agent, idle] = await Promise.all([purser.agent(), purser.agent()]);
  sandbox.skip(500);
  expect((await agent.pay('5')).body.status).toBe('confirmed');
  await settledStatement(purser, agent);

  // This one lands on the old network, and Purser does not learn it.
  proxy.intercept(({ kind, forward }) => (kind === 'find' ? 'drop' : forward()));
  const { id: unproved } = (await agent.submit('7')).body;
  await eventually(() => agent.received() === XLM(12), 'the payment to land');
  proxy.intercept(() => 'drop');

  const next = createSandbox();
  clock.skip(120_000);
  for (const address of [agent.address, agent.payee, idle.address, idle.payee]) next.fund(address);
  next.skip(height);
  const timer = setInterval(next.close, 50);
  onTestFinished(() => clearInterval(timer));
  proxy.intercept(({ method, path, body }) =>
    next.fetch(new Request(`http://127.0.0.1${path}`, { method, body: body || null })),
  );

  const reset = { code: 'network_reset' };
  await expect.poll(async () => (await purser.anonymous.get('/health')).body, PATIENT).toMatchObject(reset);
  const { id } = (await idle.submit('1')).body;
  const doctor = await commandsFor(purser.url)(purser.operator)('doctor');
  expect([doctor.code, doctor.stdout]).toEqual([
    1,
    expect.stringMatching(/ledger +failed +.*has been reset/),
  ]);
  await expect.poll(() => idle.read(id), PATIENT).toMatchObject({ status: 'queued', error: reset });
  expect((await purser.operator.get('/v1/status')).body.ledger).toMatchObject({ error: reset });
  const { body: refusal } = await purser.owner.get(`${agent.path}/statement`);
  expect(refusal).toMatchObject(reset);
  const [, end] = /books end at (\S+Z)/.exec(refusal.detail);
  expect((await purser.owner.get(`${agent.path}/statement?to=${end}`)).status).toBe(200);
  expect((await agent.read(unproved)).status).toBe('submitted');
  expect(next.transactions()).toEqual([]);

  // It was only the wrong server after all.
  proxy.intercept(null);
  clock.skip(31_000);
  await Promise.all([unproved, id].map((intent) => agent.reaches(intent, 'confirmed')));
  expect([agent.received(), idle.received()]).toEqual([XLM(12), XLM(1)]);
  expect((await purser.anonymous.get('/health')).status).toBe(200);
  expect((await purser.owner.get(agent.path)).body.status).toBe('active');
});
