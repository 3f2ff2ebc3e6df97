import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { commandsFor } from '../cli/terminal.ts';
import { approve, startPurser } from '../support/purser.ts';
import { lookAlikeOf, signedIn } from '../web/world.ts';

const LIMITS = { maxTxAmount: '9000', dailySpendingLimit: '50000', approvalThreshold: '6000' };

let purser, browser, run;
beforeAll(async () => {
  purser = await startPurser({ faults: true });
  browser = await signedIn(purser, purser.owner.key);
  run = commandsFor(purser.url)(purser.owner);
});
afterAll(() => purser.stop());

async function waitingPayment() {
  const agent = await purser.agent({ limits: { XLM: LIMITS } });
  const intent = (await agent.pay('6000')).body;
  const carol = await agent.approver();
  return {
    agent,
    intent,
    wouldFail: async () => (await carol.get(`/v1/approvals/${intent.approvalId}`)).body.wouldFail,
    page: async () => (await browser.get(`/approvals/${intent.approvalId}`)).text,
    shown: async () => (await run('approvals', 'show', intent.approvalId)).stdout,
  };
}

test('the approver sees that the balance was spent while the approval waited', async () => {
  const { agent, intent, wouldFail, page, shown } = await waitingPayment();
  expect(await wouldFail()).toBeNull();
  expect(await page()).toContain('>Passed<');
  await agent.pay('5000');

  expect(await wouldFail()).toMatchObject({ code: 'insufficient_balance' });
  for (const text of [await page(), (await browser.get(`/intents/${intent.id}`)).text]) {
    expect(text).toMatch(/This would fail now.*This needs 6000\./s);
    expect(text).not.toContain('>Passed<');
  }
  expect(await shown()).toMatch(/Simulation +would fail now \(insufficient_balance\)/);
  const asked = await commandsFor(purser.url)(purser.owner, { answer: () => 'n' })(
    'approvals',
    'approve',
    intent.approvalId,
  );
  expect(asked.stderr).toContain('It would fail now. Approve it all the same?');

  purser.sandbox.fund(agent.address, 20_000_000_000n);
  expect(await wouldFail()).toBeNull();
});

test('and that the policy would deny it now, or that the ledger does not answer', async () => {
  const { agent, intent, wouldFail, page } = await waitingPayment();
  await agent.setPolicy({ allowedDestinations: [] });
  expect(await wouldFail()).toEqual({
    code: 'policy_denied',
    message: expect.stringContaining('this destination'),
  });
  await agent.setPolicy({});

  purser.proxy.intercept(() => 'drop');
  onTestFinished(() => purser.proxy.intercept(null));
  expect(await wouldFail()).toMatchObject({ code: 'ledger_unavailable' });
  expect(await page()).toContain('This could not be checked');
  expect(await page()).not.toContain('>Passed<');
  expect((await agent.read(intent.id)).status).toBe('awaiting_approval');
});

test('the API and the command warn of a look-alike address, as the page does', async () => {
  const agent = await purser.agent({ unknownDestination: 'requires_approval' });
  await agent.pay('1');
  const { approvalId } = (await agent.pay('1', { destination: lookAlikeOf(purser, agent.payee) })).body;
  const message = `Look-alike address: it resembles ${agent.payee}.`;
  expect((await purser.owner.get(`/v1/approvals/${approvalId}`)).body.risks).toEqual([
    { code: 'lookalike_address', message },
    { code: 'first_payment', message: 'First payment to this address.' },
  ]);
  expect((await run('approvals', 'show', approvalId)).stdout).toContain(`Warning: ${message}`);
});

test('intents list gives the cause of a failure after approval, and the rule of a denial', async () => {
  const { agent, intent } = await waitingPayment();
  await agent.pay('5000');
  await approve(purser.owner, intent);
  await agent.reaches(intent.id, 'failed');
  await agent.pay('9001');
  const { stdout } = await run('intents', 'list', '--agent', agent.id);
  expect(stdout).toMatch(/failed +insufficient_balance/);
  expect(stdout).toMatch(/denied +max_amount/);
});
