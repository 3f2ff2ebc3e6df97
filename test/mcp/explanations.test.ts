import { Keypair } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { connectMcp } from '../support/mcp.ts';
import { startPurser } from '../support/purser.ts';
import { signedIn } from '../web/world.ts';

let purser;
beforeAll(async () => {
  purser = await startPurser();
});
afterAll(() => purser.stop());

async function connect(policy) {
  const agent = await purser.agent(policy);
  const client = await connectMcp(purser, agent);
  const call = async (name, args = {}) =>
    (await client.callTool({ name, arguments: args })).structuredContent;
  return { agent, call };
}
const toAlice = (amount, more) => ({ destination: 'alice', asset: 'XLM', amount, ...more });

test('get_budget says which window binds, and when that one resets', async () => {
  const { call } = await connect({
    limits: { XLM: { dailySpendingLimit: '100', monthlySpendingLimit: '40' } },
  });
  await call('pay', toAlice('30'));
  const now = new Date();
  const resetsAt = new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + 1)).toISOString();
  expect(await call('get_budget')).toMatchObject({
    assets: [{ remaining: '10.0000000', window: 'month', resetsAt }],
    fees: { window: 'day' },
  });
});

test('check_payment, and the dashboard’s review, say that a payment would fail', async () => {
  const absent = Keypair.random().publicKey();
  const allowedDestinations = [{ name: 'alice', address: purser.others.account().publicKey() }, absent];
  const { agent, call } = await connect({ allowedDestinations });
  expect(await call('check_payment', toAlice('5'))).toMatchObject({ result: 'allow', wouldFail: null });
  const checked = await call('check_payment', toAlice('5', { destination: absent }));
  expect(checked.wouldFail).toEqual({
    code: 'destination_not_found',
    message: expect.stringContaining('untrusted'),
  });
  expect(checked.advice).toMatch(/^It would FAIL/);

  const owner = await signedIn(purser, purser.owner.key);
  const fields = { agent: agent.id, type: 'payment', ...toAlice('5', { destination: absent }) };
  expect((await owner.post('/pay/review', fields)).text).toContain('This would fail');
});

test('a paused agent learns why, from a check as from a payment', async () => {
  const { call } = await connect({ haltAfterFailures: 2 });
  for (const amount of ['101', '102']) await call('pay', toAlice(amount));
  for (const tool of ['check_payment', 'pay'])
    expect((await call(tool, toAlice('1'))).advice).toContain('2 denied by the rule max_amount');
});

test('a denial that a reservation causes names it', async () => {
  const { call } = await connect({ limits: { XLM: { dailySpendingLimit: '100' } } });
  await call('pay', toAlice('60'));
  expect((await call('pay', toAlice('45'))).advice).toContain('60.0000000 XLM is reserved');
});
