import { defineConfig } from 'vitest/config';

// Vitest's reporter calls this when it prints a failure, and Node 20 lacks it. Tests run in other
// processes, so the product never sees it.
Map.groupBy ??= (items, keyOf) => {
  const groups = new Map();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return groups;
};

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/global-setup.ts',
    testTimeout: 60_000,
    hookTimeout: 120_000,
    // Much of the suite waits for ledgers, so even a small machine can run several files at once.
    maxWorkers: 3,
    // Files share a worker's modules, since loading PGlite and the Stellar SDK costs more than most tests do.
    isolate: false,
  },
});
