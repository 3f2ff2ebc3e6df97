import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { tryLock } from '../../lib/hosts/dev/folder-lock.ts';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
// Under node_modules, so that what is built there finds the packages.
const CACHE = join(ROOT, 'node_modules/.cache/purser/built');
const DAY_MS = 86_400_000;

function fingerprint(sources, options) {
  const hash = createHash('sha256').update(JSON.stringify(options));
  const files = [...sources, 'package-lock.json'].flatMap((source) =>
    statSync(join(ROOT, source)).isFile()
      ? source
      : readdirSync(join(ROOT, source), { recursive: true }).map((file) => join(source, file)),
  );
  for (const file of files.toSorted()) {
    if (statSync(join(ROOT, file)).isFile()) hash.update(file).update(readFileSync(join(ROOT, file)));
  }
  return hash.digest('hex').slice(0, 16);
}

/** The folder that `build` fills. It runs once for each state of `sources` and `options`, however many ask. */
export async function builtOnce(name, { sources, options = null }, build) {
  const folder = join(CACHE, `${name}-${fingerprint(sources, options)}`);
  if (existsSync(folder)) return folder;
  mkdirSync(CACHE, { recursive: true });
  let unlock;
  while (!(unlock = await tryLock(`${folder}.lock`))) await sleep(50 + Math.random() * 100);
  try {
    if (existsSync(folder)) return folder;
    for (const old of readdirSync(CACHE).map((entry) => join(CACHE, entry))) {
      const age = performance.timeOrigin - statSync(old, { throwIfNoEntry: false })?.mtimeMs;
      if (age > DAY_MS) rmSync(old, { recursive: true, force: true });
    }
    const draft = `${folder}.partial`;
    rmSync(draft, { recursive: true, force: true });
    await build(draft);
    renameSync(draft, folder);
    return folder;
  } finally {
    await unlock();
  }
}
