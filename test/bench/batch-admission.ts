import { randomBytes } from 'node:crypto';
import { StrKey } from '@stellar/stellar-sdk/base';
import { caller } from '../support/http.ts';
import { median, times, whole } from './figures.ts';
import { withRig } from './rig.ts';

const TARGET = 12;
const limits = { XLM: { maxTxAmount: '1', dailySpendingLimit: '1000', approvalThreshold: '1' } };

/** Each round of each size has an agent and an api process of its own, so that its peak of memory is its own. */
export function benchBatchAdmission({ tiny, profile }) {
  const { sizes, rounds } = tiny ? { sizes: [2, 20], rounds: 1 } : { sizes: [500, 5000], rounds: 3 };
  return withRig(
    { closeMs: 1000, agents: 2 * rounds },
    async ({ dev, agents, ownerKey, start, databaseUrl }) => {
      await dev.stop();
      async function admit(count) {
        const { id } = agents.pop();
        const api = await start('api', databaseUrl, profile);
        async function ask(method, path, body) {
          const reply = await caller(api.url, ownerKey).send(method, `/v1/agents/${id}/${path}`, body);
          if (reply.status >= 300) throw new Error(reply.text.slice(0, 500));
        }
        const payees = Array.from({ length: count }, () => StrKey.encodeEd25519PublicKey(randomBytes(32)));
        const rows = payees.map((destination, n) => ({
          destination,
          amount: '0.0001',
          reference: `${id}-${n}`,
        }));
        await ask('PUT', 'policy', { limits, allowedDestinations: payees });
        await ask('POST', 'batches', { payments: [{ ...rows[0], reference: 'first' }] });
        const [before, began] = [await api.ask('peak'), performance.now()];
        await ask('POST', 'batches', { payments: rows });
        const used = { ms: performance.now() - began, MiB: ((await api.ask('peak')) - before) / 1024 };
        await api.stop();
        return used;
      }
      const [few, many] = [[], []];
      for (let round = 0; round < rounds; round++) {
        few.push(await admit(sizes[0]));
        many.push(await admit(sizes[1]));
      }
      return Object.entries({ Time: 'ms', 'More memory': 'MiB' }).map(([name, unit]) => {
        const [baseline, ours] = [few, many].map((all) => median(all.map((used) => used[unit])));
        return {
          measure: `${name} to admit a batch of ${whole(sizes[1])}`,
          result: `${whole(ours)} ${unit} (${times(ours / baseline)})`,
          baseline: `${whole(sizes[0])}: ${whole(baseline)} ${unit}`,
          target: `≤ ${TARGET}×`,
          met: ours <= TARGET * baseline,
        };
      });
    },
  );
}
