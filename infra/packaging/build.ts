import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { bundle, ROOT } from '../bundle.ts';
import { buildAsset } from '../../lib/web/assets/build.ts';
import { ASSET_NAMES } from '../../lib/web/assets/names.ts';

/** JavaScript and types for `lib` and `infra`, the migrations, the dashboard's assets and each function. */
export function build(dist: string): void {
  const tsc = join(ROOT, 'node_modules/typescript/bin/tsc');
  const options = ['--project', join(ROOT, 'infra/packaging/tsconfig.build.json'), '--outDir', dist];
  execFileSync(process.execPath, [tsc, ...options], { stdio: ['ignore', process.stderr, process.stderr] });

  cpSync(join(ROOT, 'lib/db/migrations'), join(dist, 'lib/db/migrations'), { recursive: true });

  const assets = join(dist, 'lib/web/assets/built');
  mkdirSync(assets);
  for (const name of ASSET_NAMES) writeFileSync(join(assets, name), buildAsset(name));

  for (const file of readdirSync(join(ROOT, 'functions'))) {
    const name = basename(file, '.ts');
    bundle(name, join(dist, 'bundles', name));
  }
}
