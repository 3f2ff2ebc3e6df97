import { cpSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type BuildOptions, buildSync, type Metafile } from 'esbuild';
import { bundledAssets } from '../lib/web/assets/build.ts';

export const ROOT = fileURLToPath(new URL('..', import.meta.url));
const { resolve } = createRequire(import.meta.url);

export const BUILD_OPTIONS = {
  absWorkingDir: ROOT,
  bundle: true,
  splitting: true,
  minify: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  outExtension: { '.js': '.mjs' },
  // The AWS SDK's ES modules shed the commands that go unused; its CommonJS build cannot.
  mainFields: ['module', 'main'],
  // Through the SDK's index, checking an address would load all of Stellar's XDR with it.
  alias: { '#strkey': join(dirname(resolve('@stellar/stellar-sdk/base')), '../../esm/base/strkey.js') },
  external: ['pg-native'],
  // pg is CommonJS, and requires Node's own modules.
  banner: { js: "import{createRequire as __r}from'node:module';const require=__r(import.meta.url);" },
  logLevel: 'error',
} satisfies BuildOptions;

/** Builds `functions/NAME.ts` into `outdir`, with `index.mjs` as its entry. Returns what went in. */
export function bundle(name: string, outdir: string): Metafile {
  rmSync(outdir, { recursive: true, force: true });
  const { metafile } = buildSync({
    ...BUILD_OPTIONS,
    define: bundledAssets(),
    entryPoints: { index: `functions/${name}.ts` },
    outdir,
    metafile: true,
  });
  if (name === 'migrate')
    cpSync(join(ROOT, 'lib/db/migrations'), join(outdir, 'migrations'), { recursive: true });
  return metafile;
}
