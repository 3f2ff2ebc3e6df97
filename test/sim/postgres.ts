import { drizzle } from 'drizzle-orm/node-postgres';
import { Client } from 'pg';
import { createLogger } from '../../lib/core/log.ts';
import { DRIZZLE_OPTIONS, type Sql } from '../../lib/db/database.ts';
import { openPostgres } from '../../lib/db/postgres.ts';
import { Connection, type Result, type Statement } from './connection.ts';
import { INSTRUMENTS } from './instruments.ts';

const CONNECTIONS = 6;
/** Emptying the tables makes Postgres plan every statement again, so between these their rows are only deleted. */
const TRUNCATE_EVERY = 200;

/** With these a statement's plan depends neither on its values nor on how many dead rows there are. */
const PLANNING = {
  plan_cache_mode: 'force_generic_plan',
  jit: 'off',
  enable_seqscan: 'off',
  enable_bitmapscan: 'off',
  timezone: 'UTC',
};
/** With these the server tells a client, after a millisecond, that its statement waits for a lock. */
const TELLING = {
  log_lock_waits: 'on',
  deadlock_timeout: '1',
  client_min_messages: 'log',
  log_min_messages: 'panic',
};

export type Query = (statement: Statement) => Promise<Result>;

export const drizzleOn = (query: Query): Sql =>
  drizzle({
    client: { query: (statement: Statement, values: unknown[]) => query({ ...statement, values }) } as never,
    ...DRIZZLE_OPTIONS,
  });

interface Connections {
  /** For Purser. */
  pool: Connection[];
  /** For the simulation itself. On PGlite it is the pool's one connection. */
  keeper: Connection;
}

async function onServer(url: string): Promise<Connections> {
  const db = openPostgres({ connectionString: url }, createLogger());
  await db.migrate().finally(() => db.close());
  const client = new Client(url);
  await client.connect();
  await client.query(INSTRUMENTS).finally(() => client.end());
  const { host, port, user = '', database = '' } = client;
  const open = (settings: object) =>
    Connection.open(host, port, { user, database, synchronous_commit: 'off', ...settings });
  return {
    pool: await Promise.all(Array.from({ length: CONNECTIONS }, () => open({ ...PLANNING, ...TELLING }))),
    // A change of this setting drops every plan.
    keeper: await open({ ...PLANNING, session_replication_role: 'replica' }),
  };
}

async function onPglite(): Promise<Connections> {
  const [{ PGlite }, { openPglite }] = await Promise.all([
    import('@electric-sql/pglite'),
    import('../../lib/db/pglite.ts'),
  ]);
  const client = await PGlite.create();
  await openPglite(client);
  await client.exec(INSTRUMENTS);
  for (const [name, value] of Object.entries(PLANNING)) await client.exec(`set ${name} = '${value}'`);
  const keeper: Connection = new Connection(
    (bytes) =>
      void client
        .execProtocolRaw(bytes, { syncToFs: false })
        .then((reply) => keeper.receive(Buffer.from(reply))),
  );
  return { pool: [keeper], keeper };
}

/** One migrated database for every seed of this process: an empty one at `url`, or else PGlite. */
export async function startPostgres(url: string | undefined) {
  const { pool, keeper } = await (url ? onServer(url) : onPglite());
  const lendable: { sql: Sql; query: Query }[] = [];
  let lent = 0;
  let runs = 0;
  return {
    pool,
    keeper,
    sql: drizzleOn((statement) => keeper.send(statement).result()),
    /** A Drizzle instance until the next reset. Building its prepared statements costs more than a run does. */
    lend(query: Query) {
      const loan = (lendable[lent++] ??= { query, sql: drizzleOn((statement) => loan.query(statement)) });
      loan.query = query;
      return loan.sql;
    },
    /** Copies every table of Purser's, as a backup does. */
    save: (name: string) => keeper.query('select sim.save($1)', name),
    load: (name: string) => keeper.query(`select sim.load($1), nextval('sim.incarnation')`, name),
    restart: () => keeper.query(`select nextval('sim.incarnation')`),
    async reset(name: string) {
      lent = 0;
      if (++runs % TRUNCATE_EVERY === 0) await keeper.query('select sim.truncate()');
      await keeper.query(
        `with forgotten as (delete from sim.changes) select sim.load($1), setval('sim.incarnation', 1)`,
        name,
      );
    },
  };
}

export type Postgres = Awaited<ReturnType<typeof startPostgres>>;
