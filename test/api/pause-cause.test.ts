import { Asset, Operation } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { commandsFor } from '../cli/terminal.ts';
import { agentWithKey } from '../support/books.ts';
import { eventually } from '../support/http.ts';
import { startPurser } from '../support/purser.ts';
import { signedIn } from '../web/world.ts';

let purser;
beforeAll(async () => {
  purser = await startPurser({ env: { SWEEP_SECONDS: '0.5' } });
});
afterAll(() => purser.stop());

const pauseOf = async (agent) => (await purser.owner.get(agent.path)).body.pause;

test('failures in a row are named to the agent, by the command and on the dashboard', async () => {
  const agent = await purser.agent({ haltAfterFailures: 4, unknownDestination: 'requires_approval' });
  await agent.pay('1', { asset: purser.others.issuer().asset });
  await agent.pay('1');
  expect(await pauseOf(agent)).toBeNull();
  await agent.pay('1', { destination: agent.address });
  for (let count = 0; count < 3; count++) await agent.pay('101');

  const message =
    'Purser paused it after 4 failures in a row: 3 denied by the rule max_amount, 1 failed with self_payment.';
  expect(await pauseOf(agent)).toEqual({ code: 'repeated_failures', message });
  expect((await agent.pay('1')).body).toMatchObject({
    rule: 'agent_status',
    detail: `The agent is paused. ${message} Its owner can resume it.`,
  });
  expect((await commandsFor(purser.url)(purser.owner)('agents', 'show', agent.id)).stdout).toContain(message);
  expect((await (await signedIn(purser, purser.owner.key)).get(`/agents/${agent.id}`)).text).toContain(
    message,
  );

  expect((await purser.owner.patch(agent.path, { status: 'active' })).body.pause).toBeNull();
});

test('a person’s pause names their role, and a deactivated agent is told that it is', async () => {
  const agent = await purser.agent();
  await (await agent.approver()).patch(agent.path, { status: 'paused' });
  expect(await pauseOf(agent)).toEqual({ code: 'paused_by_person', message: 'An approver paused it.' });
  expect((await agent.pay('1')).body.detail).toContain('An approver paused it.');
  expect((await purser.owner.patch(agent.path, { status: 'deactivated' })).body.pause).toBeNull();
  expect((await agent.pay('1')).body.detail).toBe('The agent is deactivated, which is final.');
});

test.each(['active', 'paused'])('drift is the cause, on an agent that was %s', async (status) => {
  const { agent, key } = await agentWithKey(purser);
  await purser.owner.patch(agent.path, { status });
  await purser.others.run(
    key,
    Operation.payment({ destination: agent.payee, asset: Asset.native(), amount: '7' }),
  );
  await eventually(async () => (await pauseOf(agent))?.code === 'drift', 'drift', 20_000);
  expect((await agent.pay('1')).body.detail).toContain('7.0000000 XLM left the account without an intent');
});
