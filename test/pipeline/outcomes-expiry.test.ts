import { Operation } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import {
  coreAnswer,
  decode,
  expectPaidOnce,
  keyOf,
  ledgerClock,
  LEDGERS,
  paymentsOf,
  settled,
  startOnClock,
  tapLedger,
  tapSigner,
} from '../support/ledger-checks.ts';
import { eventually } from '../support/http.ts';
import { runSponsored, stopWatching } from '../support/books.ts';
import { XLM } from '../support/stellar.ts';

describe.concurrent.each(LEDGERS)('%s', (ledger) => {
  const clock = ledgerClock();
  let purser;
  let tap;
  let signer;
  let signerFault;
  beforeAll(async () => {
    purser = await startOnClock(ledger, clock);
    tap = tapLedger(purser.proxy);
    signer = tapSigner(purser, (request) =>
      request.intent.amount === '3.0000000' ? signerFault(request) : request,
    );
  });
  afterAll(() => Promise.all([signer.close(), purser.stop()]));

  async function payLosingTheFirst() {
    const agent = await purser.agent();
    const wire = tap(agent, (request) =>
      request.kind === 'submit' && request.envelope.hash === wire.offers[0].hash
        ? coreAnswer(request, 'PENDING')
        : undefined,
    );
    const reply = await agent.submit('7');
    const lost = await eventually(() => wire.offers[0], 'the first envelope');
    return {
      agent,
      wire,
      lost,
      id: reply.body.id,
      expectWaiting: async () => {
        await wire.after(4, 'find');
        expect(await agent.read(reply.body.id)).toMatchObject({ status: 'submitted', txHash: lost.hash });
        expect((await agent.budget()).data[0].held).toBe('7.0000000');
      },
      /** `sequences` are those of all its envelopes, counted from the lost one's. */
      expectPaid: async (sequences) => {
        await expectPaidOnce(purser.sandbox, agent, await settled(agent, [reply]));
        expect(wire.offers.map(({ sequence }) => sequence - lost.sequence)).toEqual(sequences);
      },
    };
  }

  function expectNoGap(agent, count) {
    const sequences = paymentsOf(purser.sandbox, agent.address).map(({ sequence }) => sequence);
    // A new account's sequence number is its ledger's, shifted left by 32 bits.
    expect(sequences.map((sequence) => Number(sequence % 2n ** 32n))).toEqual(
      Array.from({ length: count }, (_, n) => n + 1),
    );
  }

  async function submitFive(agent) {
    const replies = [];
    for (const amount of ['1', '2', '3', '4', '5']) replies.push(await agent.submit(amount));
    return replies;
  }

  describe('with an envelope that does not land', { concurrent: false }, () => {
    test('our own clock is no proof, nor is a ledger that closes exactly at its maxTime', async () => {
      const { wire, lost, expectWaiting, expectPaid } = await payLosingTheFirst();
      await eventually(() => Date.now() / 1000 > lost.maxTime + 1, 'our clock to pass its expiry');
      clock.reach(lost);
      await expectWaiting();
      clock.pass(lost);
      await expectPaid([0n, 0n]);
      expect(wire.offers[1].maxTime).toBeGreaterThan(lost.maxTime);
    });

    test('it expires unsent, and a later ledger shows the sequence unused', async () => {
      const { lost, expectPaid } = await payLosingTheFirst();
      clock.pass(lost);
      await expectPaid([0n, 0n]);
    });

    test('someone bumps the sequence number far past it', async () => {
      const { agent, id, lost, expectPaid } = await payLosingTheFirst();
      await stopWatching(purser, agent);
      await runSponsored(
        purser,
        await keyOf(purser, agent),
        Operation.bumpSequence({ bumpTo: String(lost.sequence + 50n) }),
      );
      clock.pass(lost);
      if (ledger === 'rpc') {
        // RPC cannot show the transaction that did it, and its word alone is not enough.
        expect((await agent.reaches(id, 'dead_letter')).error.code).toBe('unproven');
        await purser.owner.post(`/v1/intents/${id}/retry`);
      }
      await expectPaid([0n, 51n]);
    });

    test('the signer refuses one payment of five', async () => {
      const agent = await purser.agent();
      let refused;
      signerFault = (request) => (refused = { ...request, intentHash: '0'.repeat(64) });
      const replies = await submitFive(agent);
      const recorded = 'select from attempts where refusal is not null';
      await eventually(
        async () => (await purser.services.db.sql.execute(recorded)).rows.length > 0,
        'the refusal',
      );
      expect((await agent.read(replies[2].body.id)).status).toBe('signing');
      clock.pass(decode(refused.envelopeXdr));
      const intents = await settled(agent, replies);
      expect(intents[2]).toMatchObject({ status: 'failed', error: { code: 'signer_envelope_mismatch' } });
      await expectPaidOnce(purser.sandbox, agent, intents.toSpliced(2, 1));
      expectNoGap(agent, 4);
    });

    test('the signer crashes on one payment of five', async () => {
      const agent = await purser.agent();
      const expired = new Set();
      signerFault = ({ txHash, envelopeXdr }) => {
        if (agent.received() < XLM(12) && !expired.has(txHash)) clock.pass(decode(envelopeXdr));
        expired.add(txHash);
        throw new Error('The key store does not answer.');
      };
      const replies = await submitFive(agent);
      await settled(agent, replies.toSpliced(2, 1));
      expectNoGap(agent, 4);
      expect((await agent.budget()).data[0].held).toBe('3.0000000');
      signerFault = (request) => request;
      await expectPaidOnce(purser.sandbox, agent, await settled(agent, replies));
      expectNoGap(agent, 5);
    });
  });
});
