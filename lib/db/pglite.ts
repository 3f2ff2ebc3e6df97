import type { PGlite, Transaction } from '@electric-sql/pglite';
import { drizzle } from 'drizzle-orm/pglite';
import { migrate } from 'drizzle-orm/pglite/migrator';
import { type Database, DRIZZLE_OPTIONS, MIGRATIONS_FOLDER } from './database.ts';
import { refuseNewerDatabase } from './newer-database.ts';

/** Migrates, and takes the client over. PGlite does not lock its folder: the caller must. */
export async function openPglite(client: PGlite): Promise<Database> {
  const sql = drizzle(client, DRIZZLE_OPTIONS);
  await refuseNewerDatabase(sql, MIGRATIONS_FOLDER).catch(async (error: unknown) => {
    await client.close();
    throw error;
  });
  await migrate(sql, { migrationsFolder: MIGRATIONS_FOLDER });

  // PGlite runs one transaction at a time, so one Drizzle instance, with its prepared statements, serves all.
  let current: Transaction;
  const inTransaction: Pick<Transaction, 'query'> = { query: (...args) => current.query(...args) };
  const tx = drizzle({ client: inTransaction as PGlite, ...DRIZZLE_OPTIONS });

  return {
    sql,
    transaction: (work) =>
      client.transaction((transaction) => {
        current = transaction;
        return work(tx);
      }),
    close: () => client.close(),
  };
}
