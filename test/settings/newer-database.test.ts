import { rm } from 'node:fs/promises';
import { expect, onTestFinished, test } from 'vitest';
import { createLogger } from '../../lib/core/log.ts';
import { startLocalPurser } from '../../lib/hosts/dev/server.ts';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { missingPostgres, startPostgres } from '../support/postgres.ts';
import { newDataDir } from '../support/purser.ts';

async function expectRefusal(env) {
  const dataDir = await newDataDir();
  onTestFinished(() => rm(dataDir, { recursive: true }));
  const settings = readLocalSettings({ PORT: '0', PURSER_DATA_DIR: dataDir, ...env });
  const start = () =>
    startLocalPurser(
      settings,
      createLogger(() => {}),
    );
  const local = await start();
  await local.services.db.sql.execute(
    `insert into drizzle.__drizzle_migrations (hash, created_at) values ('later', 9999999999999)`,
  );
  await local.stop();
  await expect(start().then((started) => started.stop())).rejects.toThrow(/migrated by a newer release/);
}

test('a data folder that a newer release has migrated stops the start', () => expectRefusal({}));

test.skipIf(missingPostgres())('so does a Postgres database', async () => {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  await expectRefusal({ DATABASE_URL: postgres.url });
});
