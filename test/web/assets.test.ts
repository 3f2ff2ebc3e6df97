import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { expect, test } from 'vitest';
import { bundledAssets } from '../../lib/web/assets/build.ts';

test('a bundle holds the assets, and neither esbuild nor a path to read', async () => {
  const { outputFiles, metafile } = buildSync({
    entryPoints: [fileURLToPath(new URL('../../lib/web/assets/load.ts', import.meta.url))],
    bundle: true,
    minify: true,
    format: 'esm',
    platform: 'node',
    define: bundledAssets(),
    metafile: true,
    write: false,
  });
  expect(Object.keys(metafile.inputs)).toHaveLength(1);
  const { loadAsset } = await import(
    `data:text/javascript;base64,${Buffer.from(outputFiles[0].text).toString('base64')}`
  );
  expect(await loadAsset('purser.css')).toContain('--accent');
  expect(await loadAsset('wallets.js')).toContain('Freighter');
  expect(await loadAsset('purser.js')).not.toContain('Freighter');
});
