import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type ServedSandbox, serveSandbox } from '../../sandbox/index.ts';
import { tryLock, type Unlock } from './folder-lock.ts';

const START_TRIES = 100;
const START_PAUSE_MS = 100;

export interface SharedSandbox {
  url: string;
  /** Starts serving, at the same URL, if the process that did has gone. */
  takeOver(): Promise<void>;
  stop(): Promise<void>;
}

/** Processes that share a data folder share its ledger: one of them serves it, on the port that the folder records. */
export async function openSharedSandbox(dataDir: string, closeMs: number): Promise<SharedSandbox> {
  const lock = join(dataDir, 'locks', 'sandbox');
  const portFile = join(dataDir, 'sandbox.port');
  const stateFile = join(dataDir, 'sandbox.jsonl');
  const recordedPort = async (): Promise<number> =>
    existsSync(portFile) ? Number(await readFile(portFile, 'utf8')) : 0;
  let hosting: { served: ServedSandbox; unlock: Unlock } | null = null;

  async function takeOver(): Promise<void> {
    const unlock = hosting ? null : await tryLock(lock);
    if (!unlock) return;
    const serve = (port: number): Promise<ServedSandbox> => serveSandbox({ port, closeMs, stateFile });
    const served = await serve(await recordedPort()).catch((error: unknown) => {
      if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') return serve(0);
      throw error;
    });
    await writeFile(portFile, new URL(served.url).port);
    hosting = { served, unlock };
  }

  async function stop(): Promise<void> {
    await hosting?.served.stop();
    await hosting?.unlock();
  }

  for (let tries = 0; tries < START_TRIES; tries++) {
    await takeOver();
    const port = await recordedPort();
    if (port > 0) return { url: `http://127.0.0.1:${port}`, takeOver, stop };
    await sleep(START_PAUSE_MS * Math.random());
  }
  throw new Error(`Another process has the sandbox ledger in ${dataDir} and does not serve it.`);
}
