import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readFile, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { type EncryptionKey, loadEncryptionKey } from '../../core/encryption.ts';
import { writeKeyOnce } from '../../core/key-file.ts';
import type { Logger } from '../../core/log.ts';

const FILE = 'keys/encryption.key';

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
  if (!existsSync(file)) {
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    await writeKeyOnce(file, randomBytes(32).toString('hex'));
  }
  return () => loadEncryptionKey(`the data folder’s ${FILE}`, () => read(file), log);
}
