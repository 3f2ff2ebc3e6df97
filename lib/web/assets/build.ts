import { existsSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { ASSET_NAMES, type AssetName } from './names.ts';

const SOURCES: Record<AssetName, string> = {
  'purser.css': '../styles/index.css',
  'purser.js': '../browser/index.ts',
  'wallets.js': '../browser/wallets.ts',
};

function bundle(name: AssetName): string {
  const { outputFiles } = buildSync({
    entryPoints: [fileURLToPath(new URL(SOURCES[name], import.meta.url))],
    bundle: true,
    minify: true,
    format: 'esm',
    target: ['chrome111', 'firefox115', 'safari16.4'],
    write: false,
    logLevel: 'silent',
  });
  return outputFiles.map(({ text }) => text).join('');
}

export function buildAsset(name: AssetName): string {
  // The package carries them built, and not their sources.
  const packed = new URL(`built/${name}`, import.meta.url);
  return existsSync(packed) ? readFileSync(packed, 'utf8') : bundle(name);
}

let built: string | undefined;

/** An esbuild `define` that puts every asset into a bundle, and so leaves this file and esbuild out of it. */
export function bundledAssets(): Record<string, string> {
  built ??= JSON.stringify(Object.fromEntries(ASSET_NAMES.map((name) => [name, buildAsset(name)])));
  return { BUILT_WEB_ASSETS: JSON.stringify(built) };
}
