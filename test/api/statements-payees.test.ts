import { afterAll, beforeAll, expect, test } from 'vitest';
import { settledStatement } from '../support/books.ts';
import { startPurser } from '../support/purser.ts';

let purser;
beforeAll(async () => {
  purser = await startPurser();
});
afterAll(() => purser.stop());

test('a payment by address names the payee, as the policy did when it was made', async () => {
  const [alice, exchange, nameless] = [0, 1, 2].map(() => purser.others.account().publicKey());
  const memo = (value) => ({ type: 'id', value });
  const agent = await purser.agent({
    allowedDestinations: [
      { address: alice, name: 'alice' },
      { address: exchange, name: 'bob', memo: memo('1') },
      { address: exchange, name: 'carol', memo: memo('2') },
      nameless,
    ],
  });
  const { body } = await agent.pay('1', { destination: alice });
  await agent.pay('2', { destination: exchange, memo: memo('2') });
  await agent.pay('3', { destination: nameless });
  const renamed = await agent.setPolicy({ allowedDestinations: [{ address: alice, name: 'alicia' }] });
  expect(renamed.status).toBe(200);
  await agent.pay('4', { destination: alice });

  const { lines } = (await settledStatement(purser, agent)).data[0];
  expect(lines.filter(({ kind }) => kind === 'payment').map(({ payee }) => payee)).toEqual([
    'alice',
    'carol',
    null,
    'alicia',
  ]);
  expect((await agent.read(body.id)).intent).not.toHaveProperty('payee');
});
