import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { offerOf } from '../support/lived-in.ts';
import { startPurser, WAIT } from '../support/purser.ts';
import { missingSoroban, soroban } from '../support/soroban.ts';
import { XLM } from '../support/stellar.ts';
import { outcome, startTask, xlm } from '../support/tasks.ts';

const address = (value) => ({ type: 'address', value });
const i128 = (amount) => ({ type: 'i128', value: String(XLM(amount)) });

describe.skipIf(missingSoroban())('every kind draws on every scope', () => {
  let purser, token;
  beforeAll(async () => {
    purser = await startPurser({ closeMs: 100 });
    token = soroban(purser.ledgerUrl).xlm;
  });
  afterAll(() => purser.stop());

  test.each(['payee', 'budget', 'task'])(
    'Bounded: a call, an allowance and a 402 use up a %s’s limit',
    async (scope) => {
      const limitOf = (which) => xlm({ total: which === scope ? '3' : '100' });
      const payee = purser.others.account().publicKey();
      await purser.owner.put(`/v1/budgets/${scope}`, { limits: limitOf('budget') });
      const agent = await purser.agent({
        allowedTypes: ['contract_call', 'x402'],
        allowedContracts: [{ contractId: token, functions: ['transfer', 'approve'] }],
        allowedDestinations: [{ address: payee, limits: limitOf('payee') }],
        budgets: [scope],
      });
      const task = await startTask(purser, agent, { limits: limitOf('task'), payees: [payee] });
      const call = (name, ...more) => ({
        type: 'contract_call',
        contractId: token,
        function: name,
        args: [address(agent.address), address(payee), ...more],
      });
      const allow = (amount) => call('approve', i128(amount), { type: 'u32', value: 100_000 });
      const send = async (intent) => outcome(await task.api.post(`${agent.path}/intents`, intent, WAIT));
      const kinds = [
        call('transfer', i128(1)),
        allow(1),
        { type: 'x402', paymentRequired: offerOf(token, payee) },
      ];
      const all = [];
      for (const intent of [...kinds, ...kinds, allow(0)]) all.push(await send(intent));
      expect(all).toEqual([
        'confirmed',
        'confirmed',
        'submitted',
        ...Array(3).fill(`${scope} total_limit`),
        'confirmed',
      ]);
    },
  );

  test('Bounded: a task’s call cannot name a payee that only its agent has', async () => {
    const counter = await soroban(purser.ledgerUrl).deploy(purser.others.account(), 'counter');
    const [alice, bob] = [purser.others.account().publicKey(), purser.others.account().publicKey()];
    const agent = await purser.agent({
      allowedTypes: ['contract_call'],
      allowedContracts: [{ contractId: counter, functions: ['count'] }],
      allowedDestinations: [alice, bob],
    });
    const task = await startTask(purser, agent, { payees: [alice] });
    const intent = { type: 'contract_call', contractId: counter, function: 'count', args: [address(bob)] };
    const check = async ({ api }) => (await api.post(`${agent.path}/intents/check`, intent)).body;
    expect([await check(agent), await check(task)]).toMatchObject([
      { result: 'allow' },
      { scope: 'task', rule: 'destination' },
    ]);
  });
});
