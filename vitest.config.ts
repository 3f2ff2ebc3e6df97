import { readdirSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { LongestFirst } from './test/support/longest-first.ts';
import { noSkips } from './test/support/no-skips.ts';

// Vitest's reporter calls this when it prints a failure, and Node 20 lacks it. Tests run in other
// processes, so the product never sees it.
Map.groupBy ??= (items, keyOf) => {
  const groups = new Map();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return groups;
};

/** One pass through each door, for a machine with an old Node and no Postgres. */
const SMOKE = [
  'e2e/docs',
  'api/intents',
  'api/key-rotation',
  'api/sign-in',
  'cli/commands',
  'client/client',
  'web/pages',
].map((name) => `test/${name}.test.ts`);

const soaks = () =>
  readdirSync('test', { recursive: true, encoding: 'utf8' })
    .map((file) => `test/${file}`)
    .filter((file) => file.endsWith('.test.ts') && readFileSync(file, 'utf8').includes('support/soak.ts'));

export default defineConfig(({ mode }) => ({
  test: {
    include: mode === 'smoke' ? SMOKE : mode === 'soak' ? soaks() : ['test/**/*.test.ts'],
    provide: { soak: mode === 'soak' },
    globalSetup: mode === 'smoke' ? [] : 'test/support/global-setup.ts',
    ...(process.env.CI && { reporters: [noSkips, 'default'] }),
    testTimeout: mode === 'soak' ? 600_000 : 180_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 30_000 } },
    // Much of the suite waits for ledgers, so a machine runs more files at once than it has cores.
    maxWorkers: mode === 'smoke' ? 2 : Math.min(availableParallelism() + 2, 8),
    execArgv: ['--max-semi-space-size=64'],
    sequence: { sequencer: LongestFirst },
    // Files share a worker's modules, since loading PGlite and the Stellar SDK costs more than most tests do.
    isolate: false,
  },
}));
