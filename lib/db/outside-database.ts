import { sql } from 'drizzle-orm';
import { escapeIdentifier } from 'pg';
import { NO_TABLE, one, type Sql } from './database.ts';

// A server that someone else set up may lack what Purser needs, or share what Purser stores.

const OLDEST_MAJOR = 15;

/** The role that the server sees, which a pooler may have read out of a longer user name. */
export async function whoAmI(db: Sql): Promise<{ role: string; database: string }> {
  return one(
    await db
      .select({ role: sql<string>`current_user`, database: sql<string>`current_database()` })
      .from(NO_TABLE),
  );
}

/** What would stop the migrations or the roles. It changes nothing. */
export async function databaseFaults(db: Sql): Promise<string[]> {
  const holds = one(
    await db
      .select({
        recent: sql<boolean>`current_setting('server_version_num')::int >= ${OLDEST_MAJOR * 10_000}`,
        unicode: sql<boolean>`current_setting('server_encoding') = 'UTF8'`,
        makesRoles: sql<boolean>`(select rolcreaterole or rolsuper from pg_roles where rolname = current_user)`,
        makesTables: sql<boolean>`has_database_privilege(current_database(), 'create') and current_schema() = 'public'
          and has_schema_privilege('public', 'create')`,
        ours: sql<boolean>`not exists (select from pg_tables where schemaname = 'public')
          or (to_regclass('public.activity') is not null and to_regclass('public.deployment') is not null)`,
      })
      .from(NO_TABLE),
  );
  const faults: Record<keyof typeof holds, string> = {
    recent: `The server must be Postgres ${OLDEST_MAJOR} or later.`,
    unicode: 'The database must be encoded in UTF8.',
    makesRoles: 'The user needs CREATEROLE, to give each function a role of its own.',
    makesTables: 'The user must own the database, and make its tables in the schema "public".',
    ours: 'The schema "public" holds another program’s tables. Give Purser a database of its own.',
  };
  return Object.entries(faults).flatMap(([need, fault]) => (holds[need as keyof typeof holds] ? [] : fault));
}

/** Supabase, for one, grants every new table to the roles behind a public HTTP API. */
export async function endDefaultGrants(tx: Sql): Promise<void> {
  const grants = await tx
    .selectDistinct({
      role: sql<string | null>`(select rolname from pg_roles where oid = grantee)`,
      everywhere: sql<boolean>`defaclnamespace = 0`,
    })
    .from(sql`pg_default_acl, aclexplode(defaclacl)`)
    .where(
      sql`pg_get_userbyid(defaclrole) = current_user and grantee <> defaclrole and defaclobjtype in ('r', 'S')
        and defaclnamespace in (0, 'public'::regnamespace::oid)`,
    );
  for (const { role, everywhere } of grants) {
    const grantee = role === null ? 'public' : escapeIdentifier(role);
    const scope = everywhere ? '' : 'in schema public';
    for (const kind of ['tables', 'sequences']) {
      await tx.execute(sql.raw(`alter default privileges ${scope} revoke all on ${kind} from ${grantee}`));
      await tx.execute(sql.raw(`revoke all on all ${kind} in schema public from ${grantee}`));
    }
  }
}
