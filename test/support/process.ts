import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { bundleCommand } from './command-bundle.ts';
import { eventually } from './http.ts';

// Optimising PGlite's Wasm costs a short-lived process more than it gains.
const FLAGS = ['--no-wasm-tier-up', '--no-wasm-dynamic-tiering'];

export const PURSER_COMMAND = { command: process.execPath, args: [...FLAGS, await bundleCommand()] };

/** The `purser` command in its own process, with none of the developer's own settings. */
export function spawnPurser(args, env = {}, { cwd = tmpdir() } = {}) {
  const child = spawn(PURSER_COMMAND.command, [...PURSER_COMMAND.args, ...args], {
    cwd,
    env: { PATH: process.env.PATH, TMPDIR: tmpdir(), ...env },
  });
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  const exited = once(child, 'close').then(([code]) => ({ code, ...output }));
  return {
    child,
    output,
    exited,
    prints: (pattern) =>
      eventually(
        () => {
          const match = pattern.exec(output.stdout);
          if (!match && child.exitCode !== null)
            throw new Error(`It exited with ${child.exitCode}: ${output.stderr}`);
          return match;
        },
        `the output ${pattern}`,
        90_000,
      ),
    kill(signal = 'SIGKILL') {
      child.kill(signal);
      return exited;
    },
  };
}

export const runPurser = (args, env, options) => spawnPurser(args, env, options).exited;

/** `purser dev`, once it serves. */
export async function spawnServer(env, options) {
  const server = spawnPurser(['dev'], { PORT: '0', ...env }, options);
  const [, url] = await server.prints(/Purser is at (http:\/\/[\w.]+:\d+)/);
  return { ...server, url };
}
