import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../support/http.ts';
import { median, percentile } from './figures.ts';
import { paymentRequest, withConnection } from './load.ts';
import { withRig } from './rig.ts';

/** 3% of the time between the network's ledgers. */
const TARGET_MS = 150;
const POLL_MS = 10;
const WARM_UP = 10;

/** One payment at a time. Ledgers are quick only so that the next sample comes sooner: no send waits for one. */
export function benchFirstSend({ tiny, profile }) {
  const samples = tiny ? 10 : 200;
  return withRig({ closeMs: 40, pollMs: POLL_MS, profile }, async ({ dev, agents, paid }) => {
    const delays = [];
    await withConnection(dev.url, async (send) => {
      for (let n = 0; n < WARM_UP + samples; n++) {
        const asked = process.hrtime.bigint();
        await send(paymentRequest(agents[0]));
        const sent = await eventually(() => dev.ask('firstSend'), 'the first send');
        if (n >= WARM_UP) delays.push(Number(sent - asked) / 1e6);
        await paid(n + 1);
        // Forgets any resend, and lets the shared head and fee statistics go stale, as they are when idle.
        await dev.ask('firstSend');
        await sleep(4 * POLL_MS);
      }
    });
    const slow = percentile(delays, 0.99);
    return [
      {
        measure: 'From request to first send, 99th percentile',
        result: `${slow.toFixed(0)} ms`,
        baseline: `median: ${median(delays).toFixed(0)} ms`,
        target: `≤ ${TARGET_MS} ms`,
        met: slow <= TARGET_MS,
      },
    ];
  });
}
