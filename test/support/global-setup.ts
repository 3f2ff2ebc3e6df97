import { createLogger } from '../../lib/core/log.ts';
import { openPostgres } from '../../lib/db/postgres.ts';
import { MIGRATED, POSTGRES_BIN, query, startServer } from './postgres.ts';

/** One Postgres for the whole run, with a migrated database to copy. */
export default async function setUp() {
  if (!POSTGRES_BIN) return undefined;
  const server = await startServer({ settings: { fsync: 'off', max_connections: 500, jit: 'off' } });
  await query(server.url, `create database ${MIGRATED}`);
  const db = openPostgres({ connectionString: new URL(MIGRATED, server.url).href }, createLogger());
  await db.migrate().finally(() => db.close());
  process.env.SHARED_POSTGRES_URL = server.url;
  return () => server.stop();
}
