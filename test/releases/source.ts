import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { eventually } from '../support/http.ts';
import { ROOT } from '../support/manual.ts';
import { missing } from '../support/needs.ts';
import { run } from './kept.ts';

// Release 0.1.0 itself, out of the repository's history.

const COMMIT = 'e32d1e0c9a821aed951bf892b2c2545c7b6aa3ad';

/** The newest protocol whose ledger headers 0.1.0 can read over RPC. */
export const OLD_PROTOCOL = 29;

export const missingHistory = () =>
  missing(
    'the git history of release 0.1.0',
    spawnSync('git', ['cat-file', '-e', `${COMMIT}^{commit}`], { cwd: ROOT }).status === 0,
  );

/** Its source in a folder of its own, on this checkout's node_modules. */
export async function unpackOldRelease() {
  const folder = await mkdtemp(join(tmpdir(), 'purser-0.1.0-'));
  const archive = join(folder, 'source.tar');
  await run('git', ['archive', '--output', archive, COMMIT], { cwd: ROOT });
  await run('tar', ['-xf', archive, '-C', folder]);
  await symlink(join(ROOT, 'node_modules'), join(folder, 'node_modules'));
  return { folder, remove: () => rm(folder, { recursive: true }) };
}

/** Its `purser dev`. `url` is null if it exited without serving. */
export async function startOldServer({ folder }, env) {
  const child = spawn(process.execPath, ['--import', 'tsx', 'lib/cli/main.ts', 'dev'], {
    cwd: folder,
    env: { PATH: process.env.PATH, TMPDIR: tmpdir(), PORT: '0', ...env },
  });
  let output = '';
  let hasExited = false;
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text) => (output += text));
  const exited = once(child, 'close').then(([code]) => ((hasExited = true), code));
  const kill = () => (child.kill('SIGKILL'), exited);
  const url = () => /Purser is at (http:\/\/[\w.]+:\d+)/.exec(output)?.[1] ?? null;
  await eventually(() => url() ?? hasExited, '0.1.0 to start', 90_000).catch(async (error) => {
    await kill();
    throw error;
  });
  return { url: url(), output: () => output, exited, kill };
}
