import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export type Unlock = () => Promise<void>;

// A socket's path must be short, so it lives in the temporary folder and the marker's name points to it.
const newSocketPath = (): string =>
  join(
    process.platform === 'win32' ? String.raw`\\?\pipe` : tmpdir(),
    `purser-${randomBytes(8).toString('hex')}.sock`,
  );

async function isListening(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    return true;
  } catch (error) {
    return !['ENOENT', 'ECONNREFUSED'].includes((error as NodeJS.ErrnoException).code ?? '');
  } finally {
    socket.destroy();
  }
}

/**
 * Null if a living process holds the lock. A holder listens on a socket, which the system closes however
 * it dies: unlike a time-stamped lock file, it is free at once after a crash and never lapses in a busy process.
 */
export async function tryLock(directory: string): Promise<Unlock | null> {
  await mkdir(directory, { recursive: true });
  const path = newSocketPath();
  const server = createServer((socket) => socket.destroy()).unref();
  await once(server.listen(path), 'listening');
  const own = encodeURIComponent(path);
  const unlock: Unlock = async () => {
    await rm(join(directory, own), { force: true });
    server.close();
  };

  // Each announces itself before it looks, so of two that start together at least one sees the other.
  await writeFile(join(directory, own), '');
  for (const marker of await readdir(directory)) {
    if (marker === own) continue;
    if (await isListening(decodeURIComponent(marker))) return unlock().then(() => null);
    await rm(join(directory, marker), { force: true });
  }
  return unlock;
}
