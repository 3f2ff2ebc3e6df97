import { Account, Asset, Memo, Operation, TransactionBuilder } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { intentHash } from '../../lib/kinds/bound.ts';
import { SANDBOX_PASSPHRASE } from '../../lib/sandbox/index.ts';
import {
  askNode,
  coreAnswer,
  expectPaidOnce,
  LEDGERS,
  paymentsOf,
  settled,
  sum,
  tapLedger,
  tapSigner,
} from '../support/ledger-checks.ts';
import { eventually } from '../support/http.ts';
import { missingPostgres, startPostgres } from '../support/postgres.ts';
import { startPurser } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';

const CHANNELS = 6;

async function submitMany(agent, count, amount = '1') {
  const replies = [];
  while (replies.length < count) replies.push(await agent.submit(amount));
  expect(replies.filter(({ status }) => status !== 202)).toEqual([]);
  return replies;
}

describe.skipIf(missingPostgres())('channel accounts', () => {
  let postgres;
  beforeAll(async () => void (postgres = await startPostgres()));
  afterAll(() => postgres.stop());

  describe.concurrent.each(LEDGERS)('on %s', (ledger) => {
    let purser;
    let tap;
    let signer;
    let channels;
    let lastSignRequest;
    const lanes = async () => (await purser.operator.get('/v1/lanes?limit=200')).body.data;

    beforeAll(async () => {
      const env = {
        DATABASE_URL: await postgres.createDatabase(),
        CHANNEL_ACCOUNTS: String(CHANNELS),
        TX_TIMEOUT_SECONDS: '600',
        SWEEP_SECONDS: '2',
        LEDGER_POLL_MS: '100',
      };
      purser = await startPurser({ ledger, faults: true, closeMs: 100, env });
      tap = tapLedger(purser.proxy);
      signer = tapSigner(purser, (request) => (lastSignRequest = request));
      await eventually(
        async () => (channels = (await lanes()).map(({ address }) => address)).length >= CHANNELS,
        'the channels',
      );
    });
    afterAll(() => Promise.all([signer.close(), purser.stop()]));

    /** Keeps the agents' envelopes back, so that the test and not the machine's speed says what a ledger holds. */
    function inLockstep(...agents) {
      const waiting = new Map();
      const delivered = new Set();
      const wires = agents.map((agent) =>
        tap(agent, (request) => {
          if (request.kind !== 'submit') return;
          if (!delivered.has(request.envelope.hash)) waiting.set(request.envelope.source, request);
          return coreAnswer(request, 'PENDING');
        }),
      );
      return {
        /** Closes a ledger once each of `sources` has an envelope ready. */
        async close(sources) {
          await eventually(() => sources.every((source) => waiting.has(source)), 'every lane to be used');
          const requests = [...waiting.values()];
          waiting.clear();
          for (const { envelope } of requests) delivered.add(envelope.hash);
          await Promise.all(requests.map((request) => askNode(purser.sandbox, request)));
          purser.sandbox.close();
        },
        end: () => wires.forEach((wire) => wire.heal()),
      };
    }

    async function addOwnChannel(stroops) {
      const keypair = purser.others.account(stroops);
      const { address: channelKey } = (await purser.operator.post('/v1/lanes/key')).body;
      await purser.others.run(
        keypair,
        Operation.setOptions({ signer: { ed25519PublicKey: channelKey, weight: 1 } }),
      );
      expect((await purser.operator.post('/v1/lanes', { address: keypair.publicKey() })).status).toBe(204);
      return { keypair, channelKey, address: keypair.publicKey() };
    }

    describe('as lanes', { concurrent: false }, () => {
      test('one agent fills every lane in ledger after ledger, and a channel loses only its fees', async () => {
        expect(channels).toHaveLength(CHANNELS);
        const agent = await purser.agent();
        const opening = channels.map((address) => purser.sandbox.balance(address));
        const ledgers = inLockstep(agent);
        const replies = await submitMany(agent, 2 * (CHANNELS + 1));
        await ledgers.close([agent.address, ...channels]);
        await ledgers.close([agent.address, ...channels]);
        const intents = await settled(agent, replies);
        await expectPaidOnce(purser.sandbox, agent, intents);
        expect(new Set(intents.map((intent) => intent.ledger)).size).toBe(2);

        const payments = paymentsOf(purser.sandbox, agent.address);
        expect(channels.map((address, n) => opening[n] - purser.sandbox.balance(address))).toEqual(
          channels.map((address) =>
            sum(payments.filter(({ source }) => source === address).map(({ feeCharged }) => feeCharged)),
          ),
        );
      });

      test('a quiet agent gets its share at once, however long another’s backlog', async () => {
        const [flooder, quiet] = await Promise.all([purser.agent(), purser.agent()]);
        const ledgers = inLockstep(flooder, quiet);
        const flood = await submitMany(flooder, 4 * CHANNELS);
        await eventually(
          async () => (await lanes()).filter(({ intentId }) => intentId).length === CHANNELS + 1,
        );
        const few = await submitMany(quiet, 2 * CHANNELS);
        const waiting = 'select from intents where waiting_for_lane';
        await eventually(
          async () => (await purser.services.db.sql.execute(waiting)).rowCount === 5 * CHANNELS - 2,
        );
        const every = [flooder.address, quiet.address, ...channels];
        await ledgers.close(every);
        await ledgers.close(every);
        // First come, first served would have left the quiet agent only its own account, one payment a ledger.
        expect(quiet.received()).toBeGreaterThanOrEqual(XLM(1 + CHANNELS / 2));
        ledgers.end();
        await expectPaidOnce(purser.sandbox, quiet, await settled(quiet, few));
        await expectPaidOnce(purser.sandbox, flooder, await settled(flooder, flood));
      });

      test('a stuck account and a stuck channel delay no other lane', async () => {
        const agent = await purser.agent();
        const wire = tap(agent, (request) => {
          const stuck = wire.offers.slice(0, 2).some(({ hash }) => hash === request.envelope.hash);
          return stuck && request.kind === 'submit' ? coreAnswer(request, 'PENDING') : undefined;
        });
        const stuck = await submitMany(agent, 2);
        await eventually(() => wire.offers.length === 2);
        const others = await settled(agent, await submitMany(agent, 2 * CHANNELS));
        expect(agent.received()).toBe(XLM(2 * CHANNELS));
        for (const { body } of stuck) expect((await agent.read(body.id)).status).toBe('submitted');
        wire.heal();
        await expectPaidOnce(purser.sandbox, agent, [...others, ...(await settled(agent, stuck))]);
      });

      test('payments on different lanes never count on the same balance', async () => {
        const limits = {
          XLM: { maxTxAmount: '3000', dailySpendingLimit: '50000', approvalThreshold: '5000' },
        };
        const agent = await purser.agent({ limits });
        // Friendbot gave it 10,000.
        const intents = await settled(agent, await Promise.all(channels.map(() => agent.submit('3000'))));
        const paid = intents.filter(({ status }) => status === 'confirmed');
        expect(paid).toHaveLength(3);
        await expectPaidOnce(purser.sandbox, agent, paid);
      });

      test.each([
        [
          'runs dry',
          ({ payee }) =>
            Operation.payment({ destination: payee, asset: Asset.native(), amount: '98.4999700' }),
        ],
        [
          'drops the channel key',
          ({ channelKey }) => Operation.setOptions({ signer: { ed25519PublicKey: channelKey, weight: 0 } }),
        ],
      ])('a channel that %s is set aside and shows as low', async (_, spoil) => {
        const agent = await purser.agent();
        const channel = await addOwnChannel(XLM(100));
        const lane = async () => (await lanes()).find(({ address }) => address === channel.address);
        expect(await lane()).toMatchObject({ kind: 'channel', low: false });
        await purser.others.run(channel.keypair, spoil({ ...channel, payee: channels[0] }));

        const ledgers = inLockstep(agent);
        const replies = await submitMany(agent, CHANNELS + 2);
        await eventually(async () => (await lane()).low, 'the channel to show as low');
        ledgers.end();
        await expectPaidOnce(purser.sandbox, agent, await settled(agent, replies));
        expect((await purser.operator.get('/v1/status')).body.lowBalanceChannels).toBe(1);
        expect((await purser.operator.delete(`/v1/lanes/${channel.address}`)).status).toBe(204);
      });

      test('the alarm sounds while a channel can still pay', async () => {
        const agent = await purser.agent();
        const channel = await addOwnChannel(XLM(3));
        purser.logs.length = 0;
        await eventually(() => purser.logs.some((line) => line.includes('channels_low')), 'the alarm');
        const ledgers = inLockstep(agent);
        const replies = await submitMany(agent, 2);
        await ledgers.close([agent.address, channel.address]);
        await expectPaidOnce(purser.sandbox, agent, await settled(agent, replies));
        await purser.operator.delete(`/v1/lanes/${channel.address}`);
      });

      test('the channel key signs for nothing but a fee', async () => {
        const agent = await purser.agent();
        await settled(agent, [await agent.submit('1')]);
        const [channel] = channels;
        const pay = (source) =>
          Operation.payment({ source, destination: agent.payee, asset: Asset.native(), amount: '1' });

        async function ask(operations, { fee = '100', agentAddress = agent.address } = {}) {
          // Without its beat, which any sweep since would have made stale.
          const request = { ...lastSignRequest, agentAddress, intentId: 'never_signed', beat: undefined };
          request.intentHash = intentHash(request);
          const options = { fee, networkPassphrase: SANDBOX_PASSPHRASE, memo: Memo.hash(request.intentHash) };
          const builder = new TransactionBuilder(new Account(channel, '1'), options).setTimeout(30);
          for (const operation of operations) builder.addOperation(operation);
          const transaction = builder.build();
          const txHash = Buffer.from(transaction.hash()).toString('hex');
          const answer = await signer.ask({ ...request, txHash, envelopeXdr: transaction.toXdr() });
          return answer.code ?? answer.kind;
        }

        expect(await ask([pay(agent.address)])).toBe('signed');
        expect(await ask([pay(channel)], { agentAddress: channel })).toBe('wrong_account');
        expect(await ask([pay(agent.address)], { fee: '1000001' })).toBe('fee_ceiling');
        const takeOver = Operation.setOptions({ signer: { ed25519PublicKey: agent.payee, weight: 1 } });
        const merge = Operation.accountMerge({ destination: agent.payee });
        for (const theft of [pay(channel), pay(undefined), pay(channels[1]), takeOver, merge]) {
          expect(await ask([theft])).toBe('envelope_mismatch');
          expect(await ask([pay(agent.address), theft])).toBe('envelope_mismatch');
        }
      });
    });
  });
});
