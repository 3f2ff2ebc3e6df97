import { sql } from 'drizzle-orm';
import { escapeLiteral } from 'pg';
import type { Sql } from '../../db/database.ts';

// A database remembers the host that it was last migrated on, as the comment on the migrations' schema.
// A restored copy has a new host and the old comment. The database that a rollback returns to has its own.

interface Deploy {
  host: string;
  /** The stack has had a database before. */
  upgrade: boolean;
  held: boolean;
}

/** A snapshot keeps Postgres's own identity, so the new host changes it. False if the signer never saw this database. */
async function noteCopy(db: Sql): Promise<boolean> {
  const seen = await db
    .select({ one: sql`1` })
    .from(sql`deployment`)
    .where(sql`to_jsonb(deployment) #>> '{beat,previous}' is not null`);
  if (seen.length > 0) await db.execute(sql`update deployment set beat = beat || '{"identity": "copy"}'`);
  return seen.length > 0;
}

/** Fails the deploy before any function is pointed at a database that would forget, or repeat, payments. */
export async function refuseWrongDatabase(db: Sql, { host, upgrade, held }: Deploy): Promise<void> {
  const [schema] = await db
    .select({ servedOn: sql<string | null>`obj_description(oid, 'pg_namespace')` })
    .from(sql`pg_namespace`)
    .where(sql`nspname = 'drizzle'`);
  if (!schema && upgrade) {
    throw new Error(
      'This deploy would swap the database for an empty one. Put back the databaseSnapshot, or the ' +
        'databaseRestoreFrom and databaseRestoreTime, of the last deploy.',
    );
  }
  if (schema?.servedOn && schema.servedOn !== host && !held && !(await noteCopy(db))) {
    throw new Error(
      'This database is a restored copy from an older release, and may not know of the latest payments. Deploy with hold set to true.',
    );
  }
}

export async function markAsServing(db: Sql, host: string): Promise<void> {
  await db.execute(sql.raw(`comment on schema drizzle is ${escapeLiteral(host)}`));
}
