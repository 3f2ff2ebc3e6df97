import { idleHour, requestsPerLedger } from '../support/ledger-traffic.ts';
import { whole } from './figures.ts';

const NAMES = { horizon: 'Horizon', rpc: 'RPC' };
const A_FEW = 10;
/** The default of `purser dev` on each. AWS sweeps once a minute on both. */
const SWEEP_SECONDS = { horizon: 60, rpc: 5 };

/** Counts, on a network with 300 strangers' transactions in each ledger. The idle hour is scaled from 20 minutes. */
export async function benchLedgerTraffic({ tiny }) {
  const load = tiny ? { agents: 20, live: 10 } : { agents: 1000, live: 100 };
  const rows = [];
  for (const [ledger, name] of Object.entries(NAMES)) {
    const { apart, together } = await requestsPerLedger(ledger, load);
    rows.push({
      measure: `${name}: requests a ledger, ${whole(load.agents)} agents`,
      result: apart.toFixed(1),
      baseline: `one process: ${together.toFixed(1)}`,
      target: `≤ ${A_FEW}`,
      met: apart <= A_FEW,
    });
    const idle = { minutes: tiny ? 1 : 20, sweepSeconds: SWEEP_SECONDS[ledger] };
    const { requests, bytes } = await idleHour(ledger, idle);
    const [asked, sent] = [`${whole(requests)} requests`, `${(bytes / 1e6).toFixed(1)} MB`];
    rows.push({
      measure: `${name}: an idle hour with 10 agents`,
      ...(ledger === 'horizon'
        ? { result: asked, baseline: sent, target: '≤ 1,200', met: requests <= 1200 }
        : { result: sent, baseline: asked, target: '< 20 MB', met: bytes < 20e6 }),
    });
  }
  return rows;
}
