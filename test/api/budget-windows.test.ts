import { afterAll, beforeAll, expect, test } from 'vitest';
import { commandsFor } from '../cli/terminal.ts';
import { takeClock } from '../support/clock.ts';
import { startPurser } from '../support/purser.ts';

// Noon on a 10th, so that tomorrow is not the 1st.
const YEAR = new Date().getUTCFullYear() + 1;
const TOMORROW = `${YEAR}-12-11T00:00:00.000Z`;
const NEXT_MONTH = `${YEAR + 1}-01-01T00:00:00.000Z`;

let clock, purser;
beforeAll(async () => {
  clock = takeClock();
  clock.skip(Date.UTC(YEAR, 11, 10, 12) - Date.now());
  purser = await startPurser();
});
afterAll(async () => {
  await purser.stop();
  clock.giveBack();
});

const agentWith = (limits) =>
  purser.agent({
    limits: { XLM: { maxTxAmount: '200', dailySpendingLimit: '100', approvalThreshold: '60', ...limits } },
  });

test('the budget names the window that binds, and when that one resets', async () => {
  const agent = await agentWith({ monthlySpendingLimit: '40' });
  await agent.pay('40');
  expect(await agent.budget()).toMatchObject({
    data: [{ remaining: '0.0000000', window: 'month', resetsAt: NEXT_MONTH }],
    fees: { window: 'day', resetsAt: TOMORROW },
  });
  expect((await commandsFor(purser.url)(agent.api)('budget')).stdout).toMatch(
    new RegExp(`month +${NEXT_MONTH}`),
  );

  await agent.setPolicy({ limits: { XLM: { dailySpendingLimit: '100', monthlySpendingLimit: '101' } } });
  expect((await agent.budget()).data).toMatchObject([
    { remaining: '60.0000000', window: 'day', resetsAt: TOMORROW },
  ]);
});

test('a denial that a reservation causes names it, and does not point to midnight', async () => {
  const agent = await agentWith({});
  const waiting = (await agent.pay('60')).body;
  const { rule, detail } = (await agent.pay('45')).body;
  expect(rule).toBe('daily_limit');
  expect(detail).toContain('60.0000000 XLM is reserved for intents that are waiting');
  expect(detail).not.toContain('midnight');
  const payment = { type: 'payment', destination: 'alice', asset: 'XLM', amount: '45' };
  expect((await agent.api.post(`${agent.path}/intents/check`, payment)).body.message).toBe(detail);

  await agent.api.post(`/v1/intents/${waiting.id}/cancel`);
  expect((await agent.pay('45')).body.status).toBe('confirmed');
});

test('a denial points to a reset only if that would cure it', async () => {
  const agent = await agentWith({ monthlySpendingLimit: '130' });
  await agent.pay('50');
  const why = async (amount) => (await agent.pay(amount)).body.detail;
  expect(await why('55')).toBe(
    'The amount is more than is left of the daily limit, which resets at midnight UTC.',
  );
  expect(await why('90')).toContain('monthly limit, which resets on the 1st');
  expect(await why('101')).toBe('The amount is more than the whole daily limit, so waiting will not help.');
});
