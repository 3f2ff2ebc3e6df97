import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtemp, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { command } from '../cli/terminal.ts';
import { eventually } from './http.ts';
import { ROOT } from './manual.ts';

const CHECKOUT = ['package.json', 'tsconfig.json', 'lib', 'dist', 'node_modules'];
const END_OF_OUTPUT = '\u001e';

const commandsIn = (text) => text.split(/(?<!\\)\n(?=\S)/);

/** Someone with a fresh checkout, who has none of the developer's own settings, data or keys. */
export async function openReader() {
  const folder = await mkdtemp(join(tmpdir(), 'purser-reader-'));
  await Promise.all(CHECKOUT.map((name) => symlink(join(ROOT, name), join(folder, name))));
  // What `npm ci` leaves in dist. A checkout that borrows its node_modules has none.
  if (!existsSync(join(ROOT, 'dist'))) {
    const prepare = ['--import', 'tsx', 'infra/packaging/prepare.ts', '--source'];
    await promisify(execFile)(process.execPath, prepare, { cwd: ROOT });
  }
  const settings = { PATH: process.env.PATH, HOME: folder, npm_config_update_notifier: 'false' };
  const bash = (script, env) =>
    promisify(execFile)('bash', ['--norc', '-eO', 'expand_aliases', '-c', script], { cwd: folder, env });
  let server;

  /** Variables that a command sets stay set for the next. */
  function terminal(more = {}) {
    let env = { ...settings, ...more };

    async function shell(script) {
      const { stdout } = await bash(`set -a\n${script}\nprintf '\\036'; env -0`, env);
      const [printed, variables] = stdout.split(END_OF_OUTPUT);
      env = Object.fromEntries(
        variables
          .split('\0')
          .filter(Boolean)
          .map((entry) => entry.split(/=(.*)/s, 2)),
      );
      return { code: 0, stdout: printed };
    }

    const words = async (line) => (await bash(`printf '%s\\0' ${line}`, env)).stdout.split('\0').slice(0, -1);

    /** `purser` runs in this process, as starting it costs a second each time. Its questions get a yes. */
    async function type(line) {
      if (!line.startsWith('purser ')) return shell(line);
      const args = (await words(line)).slice(1);
      const inFolder = (arg) => (/^\w+\.(yaml|jsonl?)$/.test(arg) ? join(folder, arg) : arg);
      return command(args.map(inFolder), { env, answer: () => 'y\n' });
    }

    /** `fill` sees each command just before it runs, with the results so far. */
    async function run(block, fill) {
      const results = [];
      for (const line of commandsIn(block)) results.push(await type(fill(line, results)));
      return results;
    }
    return { shell, words, type, run, env: () => env };
  }

  return {
    folder,
    terminal,
    save: (name, text) => writeFile(join(folder, name), text, { mode: 0o600 }),
    /** Leaves `line` running, and gives its output once that matches `ready`. */
    serve(line, env, ready) {
      // In a group of its own, since npm passes no SIGKILL on.
      server = spawn('bash', ['--norc', '-c', line], {
        cwd: folder,
        env: { ...settings, ...env },
        detached: true,
      });
      let output = '';
      for (const stream of [server.stdout, server.stderr])
        stream.setEncoding('utf8').on('data', (text) => (output += text));
      const printed = () => {
        if (server.exitCode !== null) throw new Error(`It exited: ${output}`);
        return ready.test(output) && output;
      };
      return eventually(printed, 'the server', 110_000);
    },
    async close() {
      if (server?.exitCode === null) {
        process.kill(-server.pid, 'SIGKILL');
        await once(server, 'close');
      }
      await rm(folder, { recursive: true });
    },
  };
}
