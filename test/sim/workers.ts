import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { build } from 'esbuild';
import { BUILD_OPTIONS } from '../../infra/bundle.ts';
import { builtOnce, ROOT } from '../support/built.ts';
import { keepUrls } from '../support/command-bundle.ts';
import type { Finished } from './worker.ts';

/** In one file, so that no `import()` takes real time, which the scheduler could not see. */
export async function bundleWorker() {
  const folder = await builtOnce('sim', { sources: ['lib', 'test/sim'], options: ROOT }, (outdir: string) =>
    build({
      ...BUILD_OPTIONS,
      entryPoints: ['test/sim/worker.ts'],
      outdir,
      splitting: false,
      minify: false,
      external: [...BUILD_OPTIONS.external, '@electric-sql/pglite'],
      plugins: [keepUrls],
    }),
  );
  return join(folder, 'worker.mjs');
}

/** A process that runs seeds in the empty database at `url`, or else in PGlite. */
export async function startWorker(bundle: string, url = '', trace = false, signal?: AbortSignal) {
  const execArgv = [
    '--min-semi-space-size=32',
    '--single-threaded-gc',
    // A full collection throws compiled code away.
    '--initial-old-space-size=400',
    '--no-flush-bytecode',
    ...process.execArgv.filter((flag) => flag.startsWith('--cpu-prof')),
  ];
  const child = fork(bundle, [url, trace ? 'trace' : ''], { execArgv, signal });
  const exited = once(child, 'exit');
  const died = exited.then(() => Promise.reject(new Error('A process of the simulation ended early.')));
  const answer = async () => (await Promise.race([once(child, 'message'), died]))[0];
  await answer();
  return {
    run(seeds: number[]): Promise<Finished> {
      child.send(seeds);
      return answer();
    },
    async stop() {
      if (child.connected) child.disconnect();
      await exited;
    },
  };
}

export type Worker = Awaited<ReturnType<typeof startWorker>>;
