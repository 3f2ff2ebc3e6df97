import { existsSync, readFileSync } from 'node:fs';
import { LRUCache } from 'lru-cache';
import { findHost } from '../../lib/sandbox/soroban/host.ts';
import { startPostgres } from './postgres.ts';
import { type Run, runSeed } from './run.ts';

// One process with a database of its own, which runs the seeds that `main.ts` sends it.

export interface Finished {
  runs: Run[];
  cpuMs: number;
}

// Whether a cache hit would depend on earlier seeds, and a miss is a query, so each seed starts with none filled.
const filled = new Set<LRUCache<object, object>>();
// oxlint-disable-next-line typescript/unbound-method
const { set } = LRUCache.prototype;
LRUCache.prototype.set = function (...args) {
  filled.add(this);
  return set.apply(this, args);
};

const [url, trace] = process.argv.slice(2);
const postgres = await startPostgres(url || undefined);
const options = { hasHost: findHost() !== undefined, print: trace ? console.log : undefined };

/** This process's, and on Linux also the Soroban host's and that of Postgres's processes for these connections. */
function cpuMs() {
  const { user, system } = process.cpuUsage();
  const ticks = (pid: number | string, from: number) => {
    const file = `/proc/${pid}/stat`;
    const fields = existsSync(file) ? readFileSync(file, 'utf8').split(') ')[1]?.split(' ') : undefined;
    return Number(fields?.[from] ?? 0) + Number(fields?.[from + 1] ?? 0);
  };
  const servers = url ? [...postgres.pool, postgres.keeper].map(({ pid }) => ticks(pid, 11)) : [];
  return (user + system) / 1000 + 10 * servers.reduce((total, more) => total + more, ticks('self', 13));
}

let counted = cpuMs();

async function runAll(seeds: number[]) {
  const runs: Run[] = [];
  for (const seed of seeds) {
    for (const cache of filled) for (const key of Array.from(cache.keys())) cache.delete(key);
    filled.clear();
    runs.push(
      await runSeed(postgres, seed, options).catch((cause: unknown) => {
        throw new Error(`Seed ${seed} could not run. Replay it with: npm run sim -- --seed ${seed} --trace`, {
          cause,
        });
      }),
    );
  }
  const before = counted;
  counted = cpuMs();
  process.send?.({ runs, cpuMs: counted - before });
}

process.on('message', (seeds: number[]) => void runAll(seeds));
process.on('disconnect', () => process.exit());
process.send?.('ready');
