import { query } from '../support/postgres.ts';
import { submitPayments } from './load.ts';
import { withRig } from './rig.ts';

/** One agent with a backlog. The first ledger begins before the backlog does and the last runs dry, so neither counts. */
function payBacklog(setup, ledgers) {
  return withRig(setup, async ({ dev, agents, databaseUrl, paid }) => {
    const count = (setup.channels + 1) * (ledgers + 1);
    const before = await dev.ask('ledgerRequests');
    await submitPayments(dev.url, agents, { connections: 2, count });
    await paid(count);
    const requests = ((await dev.ask('ledgerRequests')) - before) / count;
    const rows = await query(
      databaseUrl,
      `select count(id)::int as paid
       from generate_series((select min(ledger) + 1 from intents), (select max(ledger) - 1 from intents)) as number
       left join intents on ledger = number group by number order by number`,
    );
    const counts = rows.map((row) => row.paid);
    const mean = counts.reduce((sum, each) => sum + each, 0) / counts.length;
    return { mean, least: Math.min(...counts), requests };
  });
}

export async function benchThroughput({ tiny, profile }) {
  const { channels, closeMs, ledgers } = tiny
    ? { channels: 4, closeMs: 2000, ledgers: 2 }
    : { channels: 100, closeMs: 5000, ledgers: 8 };
  const least = 0.95 * channels;
  const alone = await payBacklog({ closeMs, channels: 0 }, 2);
  const rows = [];
  for (const [ledger, name] of Object.entries({ horizon: 'Horizon', rpc: 'RPC' })) {
    const run = await payBacklog({ closeMs, channels, ledger, profile }, ledgers);
    rows.push(
      {
        measure: `Payments a ledger, ${channels} channels, ${name}`,
        result: `${run.mean.toFixed(1)}, least ${run.least}`,
        baseline: `no channel: ${alone.mean.toFixed(1)}`,
        target: `≥ ${least}`,
        met: run.least >= least,
      },
      {
        measure: `Ledger requests for each of those, ${name}`,
        result: run.requests.toFixed(2),
        baseline: `no channel: ${alone.requests.toFixed(1)}`,
        target: '≤ 6',
        met: run.requests <= 6,
      },
    );
  }
  return rows;
}
