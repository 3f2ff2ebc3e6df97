import { join } from 'node:path';
import { describeError, type Logger } from '../../core/log.ts';
import { SettingError } from '../settings/read.ts';
import type { Database } from '../../db/database.ts';
import { openPostgres } from '../../db/postgres.ts';
import { tryLock } from './folder-lock.ts';
import type { LocalSettings } from './settings.ts';

async function openServer(connectionString: string, log: Logger): Promise<Database> {
  const db = openPostgres({ connectionString }, log);
  try {
    await db.migrate();
    return db;
  } catch (error) {
    await db.close();
    throw new SettingError('DATABASE_URL', describeError(error));
  }
}

async function openFolder(dataDir: string): Promise<Database> {
  const unlock = await tryLock(join(dataDir, 'locks', 'database'));
  if (!unlock) {
    throw new SettingError(
      'PURSER_DATA_DIR',
      `${dataDir} is in use by another Purser process. Stop that one, or give both a DATABASE_URL.`,
    );
  }
  const [{ PGlite }, { openPglite }] = await Promise.all([
    import('@electric-sql/pglite'),
    import('../../db/pglite.ts'),
  ]);
  const db = await PGlite.create(join(dataDir, 'database'))
    .then(openPglite)
    .catch(async (error: unknown) => {
      await unlock();
      throw new SettingError('PURSER_DATA_DIR', `its database does not open: ${describeError(error)}`);
    });
  return { ...db, close: () => db.close().finally(unlock) };
}

export const openLocalDatabase = ({ databaseUrl, dataDir }: LocalSettings, log: Logger): Promise<Database> =>
  databaseUrl ? openServer(databaseUrl, log) : openFolder(dataDir);
