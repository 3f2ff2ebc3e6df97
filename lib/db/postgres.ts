import { drizzle } from 'drizzle-orm/node-postgres';
import { migrate } from 'drizzle-orm/node-postgres/migrator';
import { type ClientBase, Pool, type PoolClient, type PoolConfig } from 'pg';
import { describeError, type Logger } from '../core/log.ts';
import { type Database, DRIZZLE_OPTIONS, MIGRATIONS_FOLDER, type Sql } from './database.ts';
import { refuseNewerDatabase } from './newer-database.ts';
import { DatabaseUnavailableError } from './unavailable.ts';

const MIGRATION_LOCK = 7_001;

export interface PostgresDatabase extends Database {
  /** Safe when several processes start at once. */
  migrate(migrationsFolder?: string): Promise<void>;
}

/**
 * A pooler may give each transaction another server process, which lacks our named statements or has another
 * client's. It shows itself by the process id that it makes up at the start. Behind one, statements go unnamed.
 */
async function suitPooler(client: ClientBase): Promise<void> {
  const { rows } = await client.query<{ pid: number }>('select pg_backend_pid() as pid');
  if (rows[0]?.pid === (client as ClientBase & { processID: number }).processID) return;
  const query = client.query.bind(client) as (...args: unknown[]) => never;
  client.query = (statement: unknown, ...rest: unknown[]) =>
    query(typeof statement === 'object' ? { ...statement, name: undefined } : statement, ...rest);
}

export function openPostgres(config: PoolConfig, log: Logger): PostgresDatabase {
  const pool = new Pool({
    connectionTimeoutMillis: 10_000,
    keepAlive: true,
    ...config,
    onConnect: (client) => suitPooler(client).then(() => config.onConnect?.(client)),
  });
  // A lost connection is an event as well as a failed query, and an event that nobody hears ends the process.
  pool.on('error', (error) => log.warn('database_connection_lost', { error: describeError(error) }));
  pool.on('connect', (client) => client.on('error', () => {}));

  // One Drizzle instance for the life of a connection, so that its prepared statements are reused.
  const sessions = new WeakMap<PoolClient, Sql>();

  async function transaction<Result>(work: (tx: Sql) => Promise<Result>): Promise<Result> {
    const client = await pool.connect().catch((error: unknown) => {
      throw new DatabaseUnavailableError(error);
    });
    const tx = sessions.get(client) ?? drizzle(client, DRIZZLE_OPTIONS);
    sessions.set(client, tx);
    let broken = false;
    try {
      await client.query('begin');
      const result = await work(tx);
      await client.query('commit');
      return result;
    } catch (error) {
      await client.query('rollback').catch(() => (broken = true));
      throw broken ? new DatabaseUnavailableError(error) : error;
    } finally {
      client.release(broken);
    }
  }

  return {
    sql: drizzle(pool, DRIZZLE_OPTIONS),
    transaction,
    close: () => pool.end(),
    async migrate(migrationsFolder = MIGRATIONS_FOLDER) {
      const client = await pool.connect();
      try {
        // A pooler keeps a lock with its client only for a transaction. Drizzle's own `begin` changes nothing
        // inside this one, and its `commit` ends it.
        await client.query('begin; set local statement_timeout = 0');
        await client.query('select pg_advisory_xact_lock($1)', [MIGRATION_LOCK]);
        await refuseNewerDatabase(drizzle(client), migrationsFolder);
        await migrate(drizzle(client), { migrationsFolder });
      } finally {
        // Closing the connection ends the transaction, if a refusal has left it open.
        client.release(true);
      }
    },
  };
}
