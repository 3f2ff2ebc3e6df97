import { describe, expect, test } from 'vitest';
import { idleHour, requestsPerLedger } from '../support/ledger-traffic.ts';

describe.each(['horizon', 'rpc'])('On a busy network, %s', (ledger) => {
  test('is asked a few times for each ledger, however many agents are paid', async () => {
    const { apart, together } = await requestsPerLedger(ledger, { agents: 60, live: 10 });
    expect(apart).toBeLessThan(10);
    expect(together).toBeLessThan(apart - 1);
  }, 120_000);

  test('is asked little while ten agents are idle', async () => {
    const { requests, bytes } = await idleHour(ledger, { minutes: 10, sweepSeconds: 60 });
    expect(requests).toBeLessThanOrEqual(1200);
    expect(bytes).toBeLessThan(20e6);
  }, 120_000);
});
