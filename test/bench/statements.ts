import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { total } from './figures.ts';
import { submitPayments } from './load.ts';
import { withOldRelease, withRig } from './rig.ts';

const TARGET = 20;

/** Five polls to a ledger, as on the network. */
const LEDGERS = { closeMs: 500, pollMs: 100 };

/** How often each statement is sent for one payment, from its request until two ledgers after its confirmation. */
function perPayment(setup, batches, size) {
  return withRig({ ...LEDGERS, ...setup }, async ({ dev, agents, paid }) => {
    let count = 0;
    async function pay(more) {
      await submitPayments(dev.url, agents, { connections: Math.min(more, 4), count: more });
      await paid((count += more));
      await sleep(2 * LEDGERS.closeMs);
    }
    // An agent's first payment makes rows that the others find.
    await pay(agents.length);
    await dev.ask('statements');
    for (let batch = 0; batch < batches; batch++) await pay(size);
    return new Map([...(await dev.ask('statements'))].map(([text, sent]) => [text, sent / (batches * size)]));
  });
}

async function writeList(folder, name, statements) {
  const lines = [...statements]
    .toSorted(([, a], [, b]) => b - a)
    .map(([text, sent]) => `${sent.toFixed(2).padStart(6)}  ${text.replaceAll(/\s+/g, ' ')}\n`);
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, `statements-${name}.txt`), lines.join(''));
}

export async function benchStatements({ tiny, quick, profile }) {
  const load = tiny ? { agents: 2, channels: 3, size: 10 } : { agents: 10, channels: 40, size: 300 };
  const cases = {
    'under load': (setup) => perPayment({ ...setup, ...load }, 1, load.size),
    // With no sweeps, whose number would follow the time taken.
    alone: (setup) => perPayment({ ...setup, settings: { SWEEP_SECONDS: '3600' } }, tiny ? 1 : 4, 1),
  };
  const rows = [];
  for (const [name, measure] of Object.entries(cases)) {
    const statements = await measure({ profile });
    if (profile) await writeList(profile, name.replace(' ', '-'), statements);
    const old = quick ? null : await withOldRelease((release) => measure({ release }));
    rows.push({
      measure: `SQL statements for a payment, ${name}`,
      result: total(statements).toFixed(1),
      baseline: old ? `0.1.0: ${total(old).toFixed(1)}` : '',
      target: `≤ ${TARGET}`,
      met: total(statements) <= TARGET,
    });
  }
  return rows;
}
