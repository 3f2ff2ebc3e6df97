import { createLogger } from '../../lib/core/log.ts';
import { openPostgres } from '../../lib/db/postgres.ts';
import { MIGRATED, POSTGRES_BIN, query, startServer } from './postgres.ts';

/** Nothing here need outlive a crash. A test that crashes Postgres starts its own. */
const SETTINGS = {
  fsync: 'off',
  synchronous_commit: 'off',
  full_page_writes: 'off',
  jit: 'off',
  max_connections: 500,
};

/** One Postgres for the whole run, with a migrated database to copy. */
export default async function setUp() {
  if (!POSTGRES_BIN) return undefined;
  const server = await startServer({ settings: SETTINGS });
  await query(server.url, `create database ${MIGRATED}`);
  const db = openPostgres({ connectionString: new URL(MIGRATED, server.url).href }, createLogger());
  await db.migrate().finally(() => db.close());
  process.env.SHARED_POSTGRES_URL = server.url;
  return () => server.stop();
}
