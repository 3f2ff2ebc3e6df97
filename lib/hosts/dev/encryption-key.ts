import { randomBytes, randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { link, mkdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { type EncryptionKey, loadEncryptionKey } from '../../core/encryption.ts';
import type { Logger } from '../../core/log.ts';

const FILE = 'keys/encryption.key';

/** It appears whole or not at all, and of processes that start together the first link wins. */
async function create(file: string): Promise<void> {
  await mkdir(dirname(file), { recursive: true, mode: 0o700 });
  const draft = `${file}.${randomUUID()}`;
  await writeFile(draft, `${randomBytes(32).toString('hex')}\n`, { mode: 0o600, flush: true });
  try {
    await link(draft, file);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  } finally {
    await rm(draft);
  }
}

async function read(file: string): Promise<string> {
  if (process.platform !== 'win32' && ((await stat(file)).mode & 0o077) !== 0)
    throw new Error(`Others can read ${file}. Set its mode to 0600.`);
  return readFile(file, 'utf8');
}

/** Makes the file if there is none. It is read at each use, so that putting a lost one back is enough. */
export async function localEncryptionKey(
  dataDir: string,
  log: Logger,
): Promise<() => Promise<EncryptionKey>> {
  const file = join(dataDir, FILE);
  if (!existsSync(file)) await create(file);
  return () => loadEncryptionKey(`the data folder’s ${FILE}`, () => read(file), log);
}
