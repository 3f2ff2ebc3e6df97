import { times, whole } from './figures.ts';
import { submitPayments } from './load.ts';
import { withRig } from './rig.ts';

const mebibytes = (bytes) => `${whole(bytes / 2 ** 20)} MiB`;
const live = ({ heapUsed, external }) => heapUsed + external;

export function benchMemory({ tiny, profile }) {
  const { step, agents: count } = tiny ? { step: 5, agents: 5 } : { step: 5000, agents: 100 };
  return withRig(
    { closeMs: 200, pollMs: 100, agents: count, ledger: 'rpc', profile },
    async ({ dev, agents, paid }) => {
      const readings = [];
      // Ten equal batches, so that the last reading follows the same backlog as the first.
      for (let batch = 1; batch <= 10; batch++) {
        await submitPayments(dev.url, agents, { connections: 4, count: step });
        await paid(batch * step);
        readings.push(await dev.ask('memory'));
      }
      const [first, last] = [readings[0], readings.at(-1)];
      return Object.entries({ 'in use': live, resident: ({ rss }) => rss }).map(([name, bytes]) => ({
        measure: `Memory ${name} after ${whole(10 * step)} payments`,
        result: `${mebibytes(bytes(last))} (${times(bytes(last) / bytes(first))})`,
        baseline: `${whole(step)}: ${mebibytes(bytes(first))}`,
        target: '≤ 1.2×',
        met: bytes(last) <= 1.2 * bytes(first),
      }));
    },
  );
}
