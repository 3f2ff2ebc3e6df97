import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { builtOnce, ROOT } from './built.ts';

/** Our files find the migrations, the dashboard's sources and the contracts from where they lie. */
export const keepUrls = {
  name: 'keep-urls',
  setup(build) {
    build.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
      const url = JSON.stringify(pathToFileURL(path).href);
      return { contents: (await readFile(path, 'utf8')).replaceAll('import.meta.url', url), loader: 'ts' };
    });
  },
};

/** The `purser` command as a bundle, which starts several times faster than the sources do through tsx. */
export async function bundleCommand() {
  const sources = ['lib', 'infra', 'test/support/command-bundle.ts'];
  const folder = await builtOnce('command', { sources, options: ROOT }, async (outdir) => {
    const [{ build }, { BUILD_OPTIONS }] = await Promise.all([
      import('esbuild'),
      import('../../infra/bundle.ts'),
    ]);
    await build({
      ...BUILD_OPTIONS,
      entryPoints: ['lib/cli/main.ts'],
      outdir,
      minify: false,
      external: [...BUILD_OPTIONS.external, '@electric-sql/pglite', 'esbuild'],
      plugins: [keepUrls],
    });
  });
  return join(folder, 'main.mjs');
}
