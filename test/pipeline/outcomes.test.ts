import { rm } from 'node:fs/promises';
import { Operation } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startLocalPurser } from '../../lib/hosts/dev/server.ts';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { createLogger } from '../../lib/core/log.ts';
import {
  coreAnswer,
  expectPaidOnce,
  httpError,
  keyOf,
  LEDGERS,
  settled,
  tapLedger,
} from '../support/ledger-checks.ts';
import { runSponsored, stopWatching } from '../support/books.ts';
import { caller, eventually, newKey } from '../support/http.ts';
import { spawnServer } from '../support/process.ts';
import { createTestAgent, newDataDir, startPurser } from '../support/purser.ts';

// Envelopes outlive these tests, so a second one can only be a mistake.
describe.concurrent.each(LEDGERS)('an unknown outcome on %s', (ledger) => {
  let purser;
  let tap;
  beforeAll(async () => {
    purser = await startPurser({
      ledger,
      faults: true,
      closeMs: 100,
      env: { TX_TIMEOUT_SECONDS: '600', SWEEP_SECONDS: '5', LEDGER_POLL_MS: '100' },
    });
    tap = tapLedger(purser.proxy);
  });
  afterAll(() => purser.stop());

  async function payUnder(fault) {
    const agent = await purser.agent();
    const wire = tap(agent, fault);
    const reply = await agent.submit('7');
    return {
      agent,
      wire,
      reply,
      expectWaiting: async () => {
        expect(await agent.read(reply.body.id)).toMatchObject({
          status: 'submitted',
          txHash: wire.offers[0].hash,
        });
        expect((await agent.budget()).data[0].held).toBe('7.0000000');
      },
      expectPaid: async (envelopes = 1) => {
        await expectPaidOnce(purser.sandbox, agent, await settled(agent, [reply]));
        expect(wire.offers).toHaveLength(envelopes);
      },
    };
  }

  test('submission answers 504, and the transaction lands later', async () => {
    let deliver;
    const payment = await payUnder((request) => {
      if (request.kind !== 'submit') return;
      deliver = request.forward;
      return httpError(504);
    });
    await payment.wire.after(2, 'find');
    await payment.expectWaiting();
    await deliver();
    await payment.expectPaid();
  });

  test('it landed, the reply was lost, and the resend answers tx_bad_seq', async () => {
    let notFound;
    let first = true;
    const { agent, wire, reply, expectPaid } = await payUnder(async (request) => {
      // The look-up never catches up, so only the account's history can tell whose sequence number it was.
      if (request.kind === 'find') return (await notFound).clone();
      if (!first) return;
      first = false;
      const { hash } = request.envelope;
      const call = { jsonrpc: '2.0', id: 1, method: 'getTransaction', params: { hash } };
      notFound =
        ledger === 'rpc'
          ? fetch(`${purser.ledgerUrl}/rpc`, {
              method: 'POST',
              headers: { 'content-type': 'application/json' },
              body: JSON.stringify(call),
            })
          : fetch(`${purser.ledgerUrl}/transactions/${hash}`);
      await notFound;
      await request.forward();
      return 'drop';
    });
    await expectPaid();
    expect(wire.submit).toBeGreaterThan(1);
    expect(agent.received()).toBe(70_000_000n);
    expect(purser.logs.map((line) => JSON.parse(line))).toContainEqual(
      expect.objectContaining({ event: 'submission_refused', intentId: reply.body.id, code: 'tx_bad_seq' }),
    );
  });

  test('the look-up answers not-found, and the envelope has not expired', async () => {
    const payment = await payUnder((request) =>
      request.kind === 'submit' ? coreAnswer(request, 'PENDING') : undefined,
    );
    await payment.wire.after(8, 'find');
    await payment.expectWaiting();
    expect((await payment.agent.api.post(`/v1/intents/${payment.reply.body.id}/cancel`)).status).toBe(409);
    payment.wire.heal();
    await payment.expectPaid();
  });

  test('TRY_AGAIN_LATER on a resend of a pending transaction', async () => {
    let deliver;
    const payment = await payUnder((request) => {
      if (request.kind !== 'submit') return;
      const status = deliver ? 'TRY_AGAIN_LATER' : 'PENDING';
      deliver ??= request.forward;
      return coreAnswer(request, status);
    });
    await payment.wire.after(4, 'submit');
    await payment.expectWaiting();
    await deliver();
    await payment.expectPaid();
  });

  test.each([429, 500, 502, 503, 200])(
    'it landed, and every answer is HTTP %i with an HTML page',
    async (status) => {
      const payment = await payUnder(async (request) => {
        await request.forward();
        return httpError(status);
      });
      await payment.wire.after(2, 'find');
      await payment.expectWaiting();
      payment.wire.heal();
      await payment.expectPaid();
    },
  );

  test('someone else uses the account’s next sequence number', async () => {
    const payment = await payUnder((request) =>
      request.kind === 'submit' ? coreAnswer(request, 'PENDING') : undefined,
    );
    const { agent, wire } = payment;
    await wire.after(1, 'submit');
    await stopWatching(purser, agent);
    await runSponsored(
      purser,
      await keyOf(purser, agent),
      Operation.setOptions({ homeDomain: 'example.org' }),
    );
    wire.heal();
    await payment.expectPaid(2);
    expect(wire.offers[1].sequence).toBe(wire.offers[0].sequence + 1n);
  });

  test('the process dies between sending and recording', { timeout: 180_000 }, async ({ onTestFinished }) => {
    const key = newKey();
    const env = {
      PORT: '0',
      PURSER_DATA_DIR: await newDataDir(),
      API_KEYS: `${key}:acme`,
      [ledger === 'rpc' ? 'STELLAR_RPC_URL' : 'HORIZON_URL']: purser.proxy.url,
      FRIENDBOT_URL: `${purser.ledgerUrl}/friendbot`,
      TX_TIMEOUT_SECONDS: '600',
      SWEEP_SECONDS: '0.3',
    };
    onTestFinished(() => rm(env.PURSER_DATA_DIR, { recursive: true }));
    const doomed = await spawnServer(env);
    onTestFinished(() => doomed.kill());
    const agent = await createTestAgent({ ...purser, url: doomed.url, owner: caller(doomed.url, key) });
    const wire = tap(agent, async (request) => {
      await doomed.kill();
      return request.forward();
    });
    const once = { 'idempotency-key': 'rent' };
    await expect(agent.pay('7', {}, once)).rejects.toThrow('fetch failed');
    await eventually(() => agent.received() > 0n, 'the payment to land');

    const settings = readLocalSettings({ ...env, PORT: new URL(doomed.url).port });
    const restarted = await startLocalPurser(
      settings,
      createLogger(() => {}),
    );
    onTestFinished(() => restarted.stop());
    await expectPaidOnce(purser.sandbox, agent, await settled(agent, [await agent.submit('7', {}, once)]));
    expect(wire.offers).toHaveLength(1);
  });
});
