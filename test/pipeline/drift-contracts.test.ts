import { Operation } from '@stellar/stellar-sdk/base';
import { sql } from 'drizzle-orm';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { formatAmount } from '../../lib/core/amount.ts';
import { nonceOf } from '../../lib/kinds/entry.ts';
import { measureHealth } from '../../lib/operator/health.ts';
import { bearerEntry, sourceEntry } from '../../lib/kinds/xdr/authorisation.ts';
import { toHostFunction } from '../../lib/kinds/xdr/values.ts';
import { agentWithKey, buy, eventsOf, settle, settledStatement } from '../support/books.ts';
import { startPurser, WAIT } from '../support/purser.ts';
import { callOperation, missingSoroban, soroban } from '../support/soroban.ts';
import { XLM } from '../support/stellar.ts';

const PATIENT = { timeout: 30_000 };

describe.skipIf(missingSoroban()).each(['horizon', 'rpc'])('Drift through contracts, on %s', (ledger) => {
  let purser, chain;
  beforeAll(async () => {
    purser = await startPurser({ ledger, closeMs: 200 });
    chain = soroban(purser.ledgerUrl);
  });
  afterAll(() => purser.stop());

  /** Its lines after the first deposit, once the statement has been checked against the ledger. */
  async function linesOf(agent) {
    const { data, warnings } = await settledStatement(purser, agent);
    expect(warnings.map(({ code }) => code)).toEqual(['ends_early']);
    expect(data[0].closing).toBe(formatAmount(purser.sandbox.balance(agent.address)));
    return data[0].lines.slice(1);
  }

  test('an x402 payment is ours by its nonce, and another auth entry is not', async () => {
    const { agent, key } = await agentWithKey(purser, { allowedTypes: ['x402'] });
    const { id } = (await buy(agent, chain, '20000000')).body;
    await settle(agent, chain, id);
    expect(await linesOf(agent)).toMatchObject([
      { kind: 'payment', amount: '-2.0000000', intentId: id, counterparty: agent.payee },
    ]);
    expect(await eventsOf(purser, agent, 'agent.drift')).toEqual([]);

    await chain.send(agent.alice, callOperation(chain.xlm, 'transfer', key, agent.alice, XLM(2)), {
      signers: [key],
    });
    expect((await linesOf(agent)).at(-1)).toMatchObject({ kind: 'unexplained', amount: '-2.0000000' });
    await expect.poll(() => eventsOf(purser, agent, 'agent.halted'), PATIENT).toHaveLength(1);
  });

  const transfer = (from, to, amount) => ({
    contractId: chain.xlm,
    function: 'transfer',
    args: [
      ...[from, to].map((value) => ({ type: 'address', value })),
      { type: 'i128', value: String(amount) },
    ],
    calls: [],
  });

  /** A transfer that also carries an unsigned entry with an intent's nonce. The host ignores what is not needed. */
  async function sendNaming(agent, { intentHash }, key, to, amount) {
    const call = transfer(key.publicKey(), to, amount);
    const terms = { payer: agent.address, nonce: nonceOf(intentHash), expiresAtLedger: 0 };
    const auth = [sourceEntry(call), bearerEntry(transfer(agent.address, agent.payee, 1n), terms)];
    const operation = Operation.invokeHostFunction({
      source: key.publicKey(),
      func: toHostFunction(call),
      auth,
    });
    const transaction = await chain.prepare(agent.alice, operation);
    if (key !== agent.alice) transaction.sign(key);
    expect((await chain.submit(transaction)).status).toBe('SUCCESS');
  }

  test('an x402 nonce answers for one payment, however often it is named', async () => {
    const { agent, key } = await agentWithKey(purser, { allowedTypes: ['x402'] });
    const bought = (await buy(agent, chain, '20000000')).body;
    await sendNaming(agent, bought, agent.alice, agent.address, 1n);
    await settle(agent, chain, bought.id);
    await sendNaming(agent, bought, key, agent.payee, XLM(2));
    expect(await linesOf(agent)).toMatchObject([
      { kind: 'deposit', intentId: null },
      { kind: 'payment', intentId: bought.id },
      { kind: 'unexplained', amount: '-2.0000000' },
    ]);
    await expect.poll(() => eventsOf(purser, agent, 'agent.drift'), PATIENT).toHaveLength(1);
  });

  test('an x402 payment that the books hold to have expired is drift', async () => {
    const agent = await purser.agent({ allowedTypes: ['x402'] });
    const { id } = (await buy(agent, chain, '20000000')).body;
    await agent.reaches(id, 'submitted');
    // What a server leaves that wrongly calls the nonce unused.
    await purser.services.db.sql.execute(
      sql`update attempts set outcome = 'expired' where intent_ids[1] = ${id}`,
    );
    await settle(agent, chain, id);
    await linesOf(agent);
    await expect.poll(() => eventsOf(purser, agent, 'agent.drift'), PATIENT).toHaveLength(1);
  });

  test('an x402 entry that has found no proof for long counts as overdue', async () => {
    const agent = await purser.agent({ allowedTypes: ['x402'] });
    const { id } = (await buy(agent, chain, '20000000')).body;
    await agent.reaches(id, 'submitted');
    expect((await measureHealth(purser.services)).overdueEnvelopes).toBe(0);
    await purser.services.db.sql.execute(
      sql`update attempts set created_at = created_at - interval '1 hour' where intent_ids[1] = ${id}`,
    );
    expect((await measureHealth(purser.services)).overdueEnvelopes).toBe(1);
  });

  test('a spender may take what an intent approved, and no more', async () => {
    const allowedContracts = [{ contractId: chain.xlm, functions: ['approve'] }];
    const { agent, key } = await agentWithKey(purser, { allowedTypes: ['contract_call'], allowedContracts });
    const until = (await chain.server.getLatestLedger()).sequence + 5000;
    const args = [
      { type: 'address', value: agent.address },
      { type: 'address', value: agent.payee },
      { type: 'i128', value: String(XLM(5)) },
      { type: 'u32', value: until },
    ];
    const call = { type: 'contract_call', contractId: chain.xlm, function: 'approve', args };
    expect((await agent.api.post(`${agent.path}/intents`, call, WAIT)).body).toMatchObject({
      status: 'confirmed',
    });
    const take = (amount) =>
      chain.call(agent.alice, chain.xlm, 'transfer_from', agent.alice, key, agent.alice, XLM(amount));
    await take(3);
    await expect
      .poll(async () => (await linesOf(agent)).map(({ kind }) => kind), PATIENT)
      .toEqual(['fee', 'allowance']);

    await chain.send(agent.alice, callOperation(chain.xlm, 'approve', key, agent.alice, XLM(100), until), {
      signers: [key],
    });
    await take(3);
    await linesOf(agent);
    await expect
      .poll(() => eventsOf(purser, agent, 'agent.drift'), PATIENT)
      .toMatchObject([{ details: { losses: [{ amount: '1.0000000' }] } }]);
  });
});
