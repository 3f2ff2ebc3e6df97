import { copyFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { createSandbox } from '../../lib/sandbox/index.ts';
import {
  askNode,
  expectPaidOnce,
  httpError,
  LEDGERS,
  ledgerClock,
  settled,
  startOnClock,
  tapLedger,
} from '../support/ledger-checks.ts';
import { eventually } from '../support/http.ts';

describe.concurrent.each(LEDGERS)('%s', (ledger) => {
  const folder = mkdtempSync(join(tmpdir(), 'purser-lag-'));
  const stateFile = join(folder, 'journal');
  const clock = ledgerClock();
  let purser;
  let tap;
  beforeAll(async () => {
    purser = await startOnClock(ledger, clock, { stateFile });
    tap = tapLedger(purser.proxy);
  });
  afterAll(async () => {
    await purser.stop();
    rmSync(folder, { recursive: true });
  });

  /** A second node behind the same URL, which has every ledger so far and will never get another. */
  function stoppedNode(options) {
    copyFileSync(stateFile, `${stateFile}.copy`);
    return createSandbox({ stateFile: `${stateFile}.copy`, now: clock.now, ...options });
  }

  /** Sends these kinds of request to `node`, and the others to the node that is up to date. */
  function divert(wire, node, kinds) {
    wire.fault = tap.rest = (request) => (kinds.includes(request.kind) ? askNode(node, request) : undefined);
  }

  const logged = (event, { body }) =>
    purser.logs
      .map((line) => JSON.parse(line))
      .filter((line) => line.event === event && line.intentId === body.id);

  /** A payment that landed and expired, unseen by Purser, and a node that stopped just before it landed. */
  async function landUnseen() {
    const agent = await purser.agent();
    let behind;
    const wire = tap(agent, (request) => {
      behind ??= stoppedNode();
      return request.kind === 'find' ? askNode(behind, request) : undefined;
    });
    tap.rest = (request) => (request.kind === 'history' ? httpError(503) : undefined);
    const reply = await agent.submit('7');
    await eventually(() => agent.received() > 0n, 'the payment to land');
    const landed = wire.offers[0];
    clock.pass(landed);
    async function expectNoProof() {
      await wire.after(3, 'find');
      expect(await agent.read(reply.body.id)).toMatchObject({ status: 'submitted', txHash: landed.hash });
      expect((await agent.budget()).data[0].held).toBe('7.0000000');
    }
    return { agent, wire, reply, behind, expectNoProof };
  }

  describe('with more than one node behind its URL', { concurrent: false }, () => {
    beforeEach(() => void (tap.rest = () => {}));

    test('a node that lags, or has forgotten the envelope’s window, gives no proof', async () => {
      const { agent, wire, reply, behind, expectNoProof } = await landUnseen();
      divert(wire, behind, ['find', 'account', 'history']);
      await expectNoProof();
      divert(wire, behind, ['find', 'account']);
      await expectNoProof();
      // The sequence number is now seen to have moved, but not by whom.
      divert(wire, behind, ['find', 'history']);
      await expectNoProof();

      purser.sandbox.close();
      divert(wire, stoppedNode({ retentionLedgers: 1 }), ['find', 'history']);
      await expectNoProof();

      divert(wire, behind, []);
      await expectPaidOnce(purser.sandbox, agent, await settled(agent, [reply]));
    });

    test('a node one ledger behind refuses a correct sequence number', async () => {
      const agent = await purser.agent();
      const wire = tap(agent);
      const behind = stoppedNode();
      const first = await agent.pay('1');
      divert(wire, behind, ['submit']);
      const second = await agent.submit('2');
      await eventually(
        () => logged('submission_refused', second).filter(({ code }) => code === 'tx_bad_seq').length > 1,
      );
      wire.heal();
      await expectPaidOnce(purser.sandbox, agent, await settled(agent, [first, second]));
    });

    test('nothing is built on a sequence number that a lagging node still shows', async () => {
      const agent = await purser.agent();
      const wire = tap(agent);
      const behind = stoppedNode();
      const [first] = await settled(agent, [await agent.submit('1')]);
      divert(wire, behind, ['account', 'head']);
      const reply = await agent.submit('2');
      await eventually(() => logged('intent_delayed', reply).length > 0);
      expect(await agent.read(reply.body.id)).toMatchObject({
        status: 'queued',
        error: { code: 'ledger_lagging' },
      });
      expect(logged('intent.signing', reply)).toEqual([]);
      divert(wire, behind, []);
      await expectPaidOnce(purser.sandbox, agent, [first, ...(await settled(agent, [reply]))]);
    });

    test('a destination that only the lagging node lacks is waited for, not failed', async () => {
      const agent = await purser.agent();
      const behind = stoppedNode();
      const newcomer = purser.others.account().publicKey();
      purser.sandbox.close();
      await agent.setPolicy({ allowedDestinations: [newcomer] });
      const wire = tap(agent);
      divert(wire, behind, ['account']);
      const reply = await agent.submit('2', { destination: newcomer });
      await eventually(async () => (await agent.read(reply.body.id)).error);
      divert(wire, behind, []);
      expect(await settled(agent, [reply])).toMatchObject([{ status: 'confirmed' }]);
    });

    test('a 429 is obeyed for its Retry-After, and the payment then goes on', async () => {
      const agent = await purser.agent();
      const times = [];
      tap.rest = ({ kind }) => {
        if (kind !== 'fees') return;
        return times.push(Date.now()) === 1 ? httpError(429, { 'retry-after': '1' }) : undefined;
      };
      await expectPaidOnce(purser.sandbox, agent, await settled(agent, [await agent.submit('2')]));
      expect(times[1] - times[0]).toBeGreaterThanOrEqual(1000);
    });

    test.each([500, 503])('HTTP %i before anything is built delays the payment', async (status) => {
      const agent = await purser.agent();
      tap.rest = () => httpError(status);
      const reply = await agent.submit('2');
      await eventually(() => logged('intent_delayed', reply).length > 0);
      expect(await agent.read(reply.body.id)).toMatchObject({
        status: 'queued',
        error: { code: 'ledger_unavailable' },
      });
      tap.rest = () => {};
      await expectPaidOnce(purser.sandbox, agent, await settled(agent, [reply]));
    });
  });
});
