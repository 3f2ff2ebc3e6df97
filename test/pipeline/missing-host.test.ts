import { expect, onTestFinished, test } from 'vitest';
import { commandsFor } from '../cli/terminal.ts';
import { buy } from '../support/books.ts';
import { startPurser } from '../support/purser.ts';
import { soroban } from '../support/soroban.ts';

test('until the sandbox’s Soroban host is built, contracts and doctor say how to build it, and payments work', async () => {
  const purser = await startPurser({ sandboxOptions: { hostBinary: '/nonexistent/purser-host' } });
  onTestFinished(() => purser.stop());
  const chain = soroban(purser.ledgerUrl);
  const agent = await purser.agent({
    allowedTypes: ['payment', 'x402', 'contract_call'],
    allowedContracts: [{ contractId: chain.xlm, functions: ['decimals'] }],
  });
  const howTo = expect.stringContaining('`cargo build` in contracts/');
  const refusal = { status: 503, code: 'not_configured', detail: howTo };
  expect((await buy(agent, chain, '10')).body).toMatchObject(refusal);
  const call = { type: 'contract_call', contractId: chain.xlm, function: 'decimals', args: [] };
  expect((await agent.api.post(`${agent.path}/intents`, call)).body).toMatchObject(refusal);
  const { json } = await commandsFor(purser.url)(purser.operator)('doctor', '--json');
  expect(json).toContainEqual({ check: 'contracts', result: 'warning', detail: howTo });
  expect(json).toContainEqual({ check: 'protocol', result: 'ok', detail: 'the network runs 30' });
  expect((await agent.pay('1')).body.status).toBe('confirmed');

  await agent.setPolicy({ allowedDestinations: [chain.xlm] });
  const { id } = (await agent.submit('1', { destination: chain.xlm })).body;
  await expect.poll(async () => (await agent.read(id)).error?.message, { timeout: 15_000 }).toEqual(howTo);
});
