import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { createSandbox } from '../../lib/sandbox/index.ts';
import {
  askNode,
  expectPaidOnce,
  ledgerClock,
  LEDGERS,
  settled,
  startOnClock,
  tapLedger,
} from '../support/ledger-checks.ts';
import { eventually } from '../support/http.ts';

const MAX_FEE = 100_000n;

describe.concurrent.each(LEDGERS)('%s', (ledger) => {
  const clock = ledgerClock();
  let purser;
  let tap;
  beforeAll(async () => {
    purser = await startOnClock(ledger, clock, { env: { MAX_FEE: '0.01' } });
    tap = tapLedger(purser.proxy);
  });
  afterAll(() => purser.stop());

  /** Returns once the fee statistics that Purser reads show the surge. */
  async function surge(rate) {
    purser.sandbox.setSurge(rate);
    await eventually(
      async () => (await purser.services.watch.fees()).goingRate === rate,
      'the surge to show',
    );
  }

  const bidsOf = ({ offers }) => offers.map(({ bid }) => bid);

  describe('in a fee surge', { concurrent: false }, () => {
    afterEach(() => {
      purser.sandbox.setSurge(null);
      tap.rest = () => {};
    });

    test('fees rise past the bid: it expires, and is rebuilt higher, even if the statistics show nothing', async () => {
      const agent = await purser.agent();
      const calm = createSandbox();
      calm.close();
      tap.rest = (request) => (request.kind === 'fees' ? askNode(calm, request) : undefined);
      purser.sandbox.setSurge(5000n);
      const wire = tap(agent);
      const reply = await agent.submit('7');
      // Long enough for the node to drop it from its queue.
      await wire.after(6, 'find');
      expect(bidsOf(wire)).toEqual([1000n]);
      clock.pass(wire.offers[0]);
      await eventually(() => wire.offers[1], 'a second envelope');
      await wire.after(1, 'find');
      clock.pass(wire.offers[1]);
      const intents = await settled(agent, [reply]);
      await expectPaidOnce(purser.sandbox, agent, intents);
      expect(bidsOf(wire)).toEqual([1000n, 4000n, 16_000n]);
      expect(intents[0].fee).toBe('0.0005000');
    });

    test('the first bid comes from the statistics, and only the going rate is charged', async () => {
      const agent = await purser.agent();
      await surge(20_000n);
      const wire = tap(agent);
      const intents = await settled(agent, [await agent.submit('7')]);
      await expectPaidOnce(purser.sandbox, agent, intents);
      expect(bidsOf(wire)).toEqual([40_000n]);
      expect(intents[0].fee).toBe('0.0020000');
    });

    test('no bid passes MAX_FEE or the policy’s fee limit, and payments go through when it ends', async () => {
      const agents = await Promise.all([purser.agent(), purser.agent({ dailyFeeLimit: '0.005' })]);
      await surge(MAX_FEE + 1n);
      const wires = agents.map((agent) => tap(agent));
      const replies = await Promise.all(agents.map((agent) => agent.submit('7')));
      await eventually(() => wires.every(({ offers }) => offers.length > 0), 'an envelope');
      clock.pass({ maxTime: Math.max(...wires.map(({ offers }) => offers[0].maxTime)) });
      await eventually(() => wires.every(({ offers }) => offers.length > 1), 'a second envelope');
      expect(agents.map((agent) => agent.received())).toEqual([0n, 0n]);
      purser.sandbox.setSurge(null);
      for (const [n, agent] of agents.entries())
        await expectPaidOnce(purser.sandbox, agent, await settled(agent, [replies[n]]));
      expect(wires.map(bidsOf)).toEqual([
        [MAX_FEE, MAX_FEE],
        [50_000n, 50_000n],
      ]);
    });

    test('the day’s fees stop at the policy’s limit', async () => {
      const agent = await purser.agent({ dailyFeeLimit: '0.004' });
      await surge(20_000n);
      const intents = await settled(
        agent,
        await Promise.all(['1', '1', '1', '1'].map((amount) => agent.submit(amount))),
      );
      const paid = intents.filter(({ status }) => status === 'confirmed');
      await expectPaidOnce(purser.sandbox, agent, paid);
      expect(paid).toHaveLength(2);
      expect(intents.filter(({ decision }) => decision.rule === 'fee_limit')).toHaveLength(2);
    });
  });
});
