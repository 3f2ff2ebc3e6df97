import { setTimeout as sleep } from 'node:timers/promises';
import { caller } from '../support/http.ts';
import { total } from './figures.ts';
import { withRig } from './rig.ts';

const CALLERS = 100;
const PAYMENT = { type: 'payment', destination: 'alice', asset: 'XLM', amount: '0.1' };
const [SETTLE_MS, COUNT_MS, WAIT_SECONDS] = [2000, 2000, 5];

/** Each caller waits for an intent of its own, which the hold keeps queued. Sweeps are off. */
export function benchWaiting({ profile }) {
  const setup = { closeMs: 200, settings: { HOLD: 'true', SWEEP_SECONDS: '3600' }, profile };
  return withRig(setup, async ({ dev, agents: [{ id, apiKey }] }) => {
    const api = caller(dev.url, apiKey);
    const ids = [];
    while (ids.length < CALLERS) ids.push((await api.post(`/v1/agents/${id}/intents`, PAYMENT)).body.id);

    async function perSecond(callers) {
      let answered = 0;
      const replies = ids.slice(0, callers).map(async (intentId) => {
        const { body } = await api.get(`/v1/intents/${intentId}`, { prefer: `wait=${WAIT_SECONDS}` });
        answered += 1;
        return body.status;
      });
      await sleep(SETTLE_MS);
      await dev.ask('statements');
      const started = performance.now();
      await sleep(COUNT_MS);
      const rate = (total(await dev.ask('statements')) * 1000) / (performance.now() - started);
      if (answered > 0 || (await Promise.all(replies)).some((status) => status !== 'queued'))
        throw new Error('Not every caller was waiting.');
      return rate;
    }
    const [one, all] = [await perSecond(1), await perSecond(CALLERS)];
    return [
      {
        measure: `Queries a second, ${CALLERS} callers in Prefer: wait`,
        result: all.toFixed(1),
        baseline: `one caller: ${one.toFixed(1)}`,
        target: '≤ 1.5×',
        met: all <= 1.5 * one,
      },
    ];
  });
}
