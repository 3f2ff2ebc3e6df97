import { sql } from 'drizzle-orm';
import { readMigrationFiles } from 'drizzle-orm/migrator';
import { NO_TABLE, one, type Sql } from './database.ts';

/** Drizzle passes over migrations that it does not know, and this release would then misread the tables. */
export async function refuseNewerDatabase(db: Sql, migrationsFolder: string): Promise<void> {
  const { migrated } = one(
    await db
      .select({ migrated: sql<boolean>`to_regclass('drizzle.__drizzle_migrations') is not null` })
      .from(NO_TABLE),
  );
  if (!migrated) return;
  const known = new Set(readMigrationFiles({ migrationsFolder }).map(({ folderMillis }) => folderMillis));
  const applied = await db
    .select({ madeAt: sql`created_at`.mapWith(Number) })
    .from(sql`drizzle.__drizzle_migrations`);
  if (applied.every(({ madeAt }) => known.has(madeAt))) return;
  throw new Error(
    'The database was migrated by a newer release of Purser. Run that release, or restore a backup from before the upgrade.',
  );
}
