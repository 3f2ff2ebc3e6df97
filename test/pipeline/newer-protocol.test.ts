import { Address, Operation, xdr } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { commandsFor } from '../cli/terminal.ts';
import { pay } from '../sandbox/world.ts';
import {
  futureMeta,
  futureValue,
  muxedContract,
  replaced,
  rewriteReplies,
  spliced,
  words,
} from '../stellar/newer-xdr.ts';
import { agentWithKey, buy, eventsOf, settle, settledStatement } from '../support/books.ts';
import { startPurser, WAIT } from '../support/purser.ts';
import { missingSoroban, soroban } from '../support/soroban.ts';
import { XLM } from '../support/stellar.ts';

const PATIENT = { timeout: 30_000 };

let purser;

/** The lines after the first deposit. */
const linesOf = async (agent) =>
  (await settledStatement(purser, agent)).data[0].lines
    .slice(1)
    .filter(({ kind }) => kind !== 'fee')
    .map(({ kind, amount }) => `${kind} ${Number(amount)}`);

describe.each(['horizon', 'rpc'])('a network newer than the build, on %s', (ledger) => {
  beforeAll(async () => {
    purser = await startPurser({
      ledger,
      faults: true,
      closeMs: 200,
      sandboxOptions: { protocolVersion: 31 },
    });
  });
  afterAll(() => purser.stop());

  const rewrite = ({ envelope, meta = (same) => same, entry = (same) => same }) =>
    rewriteReplies(purser.proxy, (record) => {
      const edits = { envelopeXdr: envelope, envelope_xdr: envelope, resultMetaXdr: meta, xdr: entry };
      for (const [field, edit] of Object.entries(edits))
        if (record[field]) record[field] = edit(record[field]);
    });

  test('doctor says so', async () => {
    const { json } = await commandsFor(purser.url)(purser.operator)('doctor', '--json');
    expect(json.find(({ check }) => check === 'protocol')).toMatchObject({
      result: 'warning',
      detail: expect.stringContaining('runs 31, which is newer than this build’s 30'),
    });
  });

  test('payments go on and are not drift, a stranger’s new operation stalls nothing, and a theft is seen', async () => {
    const strange = Operation.bumpSequence({ bumpTo: '5' }).toXdr();
    rewrite({
      envelope: (envelope) => replaced(envelope, strange, words(0, 77, 1, 2, 3)),
      meta: futureMeta,
      // Every account's last extension point gets an arm.
      entry: (entry) => {
        const { type, value } = xdr.LedgerEntryData.fromXdr(entry, 'base64');
        const fromEnd = value.ext?.type === 'v0' ? 4 : 16;
        return type === 'account' ? spliced(entry, atob(entry).length - fromEnd, 4, words(8, 1, 2)) : entry;
      },
    });
    const { agent, key } = await agentWithKey(purser);
    expect((await agent.pay('3')).body.status).toBe('confirmed');
    await purser.others.run(agent.alice, pay(agent.address, '2'), xdr.Operation.fromXdr(strange));
    expect(await linesOf(agent)).toEqual(['payment -3', 'deposit 2']);
    expect(await eventsOf(purser, agent, 'agent.drift')).toEqual([]);

    await purser.others.run(key, xdr.Operation.fromXdr(strange), pay(agent.alice, '7'));
    expect(await linesOf(agent)).toContain('unexplained -7');
    await expect.poll(() => eventsOf(purser, agent, 'agent.halted'), PATIENT).toHaveLength(1);
  });

  if (ledger === 'rpc')
    test('with metadata that tells nothing, the balances do', async () => {
      rewrite({ envelope: (same) => same, meta: () => words(9).toString('base64') });
      const { agent, key } = await agentWithKey(purser);
      await settledStatement(purser, agent);
      expect((await agent.pay('3')).body.status).toBe('confirmed');
      await settledStatement(purser, agent);
      expect(await eventsOf(purser, agent, 'agent.drift')).toEqual([]);
      await purser.others.run(key, pay(agent.alice, '7'));
      await expect.poll(() => eventsOf(purser, agent, 'agent.drift'), PATIENT).toHaveLength(1);
      const [{ details }] = await eventsOf(purser, agent, 'agent.drift');
      expect(details.losses).toMatchObject([{ amount: '7.0000100' }]);
    });

  test.skipIf(missingSoroban()).each([
    ['a W… address', muxedContract],
    ['a value to come', futureValue],
  ])('an x402 settlement and an allowance’s spend that hold %s are not drift', async (_, value) => {
    const chain = soroban(purser.ledgerUrl);
    const { agent, key } = await agentWithKey(purser, {
      allowedTypes: ['contract_call', 'x402'],
      allowedContracts: [{ contractId: chain.xlm, functions: ['approve'] }],
    });
    const holding = (text) => replaced(text, new Address(agent.payee).toScVal().toXdr(), value());
    rewrite({ envelope: holding, meta: holding });
    await settle(agent, chain, (await buy(agent, chain, '20000000')).body.id);
    const args = [
      { type: 'address', value: agent.address },
      { type: 'address', value: agent.payee },
      { type: 'i128', value: String(XLM(5)) },
      { type: 'u32', value: (await chain.server.getLatestLedger()).sequence + 5000 },
    ];
    const call = { type: 'contract_call', contractId: chain.xlm, function: 'approve', args };
    expect((await agent.api.post(`${agent.path}/intents`, call, WAIT)).body.status).toBe('confirmed');
    await chain.call(agent.alice, chain.xlm, 'transfer_from', agent.alice, key, agent.alice, XLM(3));
    await expect.poll(() => linesOf(agent), PATIENT).toEqual(['payment -2', 'allowance -3']);
    expect(await eventsOf(purser, agent, 'agent.drift')).toEqual([]);
  });
});
