import { fileURLToPath } from 'node:url';
import { type SQL, sql } from 'drizzle-orm';
import type { PgDatabase, PgQueryResultHKT } from 'drizzle-orm/pg-core';

export type Sql = PgDatabase<PgQueryResultHKT>;

export interface Database {
  /** For single statements. Never use it inside `transaction`: on PGlite it would wait for ever. */
  sql: Sql;
  /** `work` must make no network call. */
  transaction<Result>(work: (tx: Sql) => Promise<Result>): Promise<Result>;
  close(): Promise<void>;
}

export const MIGRATIONS_FOLDER = fileURLToPath(new URL('migrations', import.meta.url));

export const DRIZZLE_OPTIONS = { casing: 'snake_case' } as const;

/** The database's clock, the only one that processes share. It is a function so that a simulation can set it. */
export const NOW = sql`database_now()`.mapWith((value: string) => new Date(value));

/** Drizzle wants a `from`, even for a select that reads no table. */
export const NO_TABLE = sql`(select) as always`;

export const inSeconds = (seconds: number | SQL): SQL =>
  sql`database_now() + ${seconds}::float8 * interval '1 second'`;

export const addSeconds = (time: Date, seconds: number): Date => new Date(time.getTime() + seconds * 1000);

/** A prepared statement's parameter, passed to the driver as it is given. */
export const param = (name: string): SQL => sql`${sql.placeholder(name)}`;

/** Builds and plans a hot statement once for each connection, not on each call. */
export function prepared<Statement>(
  name: string,
  build: (db: Sql) => { prepare(name: string): Statement },
): (db: Sql) => Statement {
  const statements = new WeakMap<Sql, Statement>();
  return (db) => {
    const statement = statements.get(db) ?? build(db).prepare(name);
    statements.set(db, statement);
    return statement;
  };
}

/** For a statement that must return a row. */
export function one<Row>(rows: Row[]): Row {
  const [row] = rows;
  if (row === undefined) throw new Error('A row that must exist is missing.');
  return row;
}
