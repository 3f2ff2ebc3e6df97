import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { copyFileSync, cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';

export class Throttled extends Error {}

/**
 * Runs a bundle as Lambda does: each process takes one event at a time, is frozen between events, and is
 * killed at its time-out. The bundle is copied away from any `node_modules` that could mend it.
 */
export function startFunction({ bundle, handler, timeoutSeconds, env, account }) {
  const folder = mkdtempSync(join(tmpdir(), 'purser-lambda-'));
  cpSync(bundle, join(folder, 'task'), { recursive: true });
  copyFileSync(new URL('aws-lambda-runtime.ts', import.meta.url), join(folder, 'runtime.mjs'));
  const [file, exported] = handler.split('.');
  const output = [];
  const running = new Set();
  const idle = [];
  let stopped = false;

  const answerOf = (child) =>
    new Promise((resolve, reject) => {
      const died = () => reject(new Error(`The function's process ended:\n${output.slice(-20).join('\n')}`));
      child.once('close', died).once('message', (answer) => {
        child.off('close', died);
        resolve(answer);
      });
    });

  async function coldStart() {
    const entry = pathToFileURL(join(folder, 'task', `${file}.mjs`)).href;
    const options = { cwd: join(folder, 'task'), env, execArgv: [], silent: true };
    const child = fork(join(folder, 'runtime.mjs'), [entry, exported], options);
    running.add(child);
    child.once('close', () => running.delete(child));
    for (const input of [child.stdout, child.stderr])
      createInterface({ input }).on('line', (line) => output.push(line));
    await answerOf(child);
    return child;
  }

  async function serve(event) {
    const child = idle.pop() ?? (await coldStart());
    const timer = setTimeout(() => child.kill('SIGKILL'), timeoutSeconds * 1000);
    child.kill('SIGCONT');
    child.send({ event, deadline: Date.now() + timeoutSeconds * 1000, awsRequestId: randomUUID() }, () => {});
    const { result, error } = await answerOf(child).finally(() => clearTimeout(timer));
    child.kill('SIGSTOP');
    idle.push(child);
    if (error) throw new Error(error);
    return result;
  }

  return {
    output,
    /** A change reaches the next cold start. */
    env,
    /** The JSON lines of its log. */
    logged: () => output.filter((line) => line.startsWith('{')).map((line) => JSON.parse(line)),
    async invoke(event) {
      if (stopped) throw new Error('The function has been stopped.');
      if (account.running >= account.quota) {
        account.throttles++;
        throw new Throttled();
      }
      account.running++;
      return serve(event).finally(() => account.running--);
    },
    /** The next event meets a cold start. */
    recycle() {
      for (const child of idle.splice(0)) child.kill('SIGKILL');
    },
    async stop() {
      stopped = true;
      const closed = [...running].map((child) => once(child, 'close'));
      for (const child of running) child.kill('SIGKILL');
      await Promise.all(closed);
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
