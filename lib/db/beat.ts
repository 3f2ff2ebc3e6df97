import { isNull, type SQL, sql } from 'drizzle-orm';
import { one, prepared, type Sql } from './database.ts';
import { deployment, type StoredBeat } from './schema/deployment.ts';

/** Every change that matters is a record on some chain. */
export const POSITION =
  sql`(deployment.chain_length + (select coalesce(sum(agents.chain_length), 0) from agents))`.mapWith(Number);

/** A dump that is loaded anywhere has another. A restart or a failover has the same. */
export const IDENTITY: SQL<string> = sql`(select system_identifier || '/' || pg_database.oid || '/' || 'deployment'::regclass::oid
  from pg_control_system(), pg_database where datname = current_database())`;

export const INCARNATION: SQL<string> = sql`database_incarnation()`;

/**
 * The database has been restarted or replaced, and the signer has yet to say whether it lost anything. Until it has,
 * nothing is signed and no waiting intent ends, since it may have been paid.
 */
export const UNCONFIRMED: SQL<boolean> = sql`(select beat ->> 'confirmedIn' is distinct from ${INCARNATION}
  and exists (select from agents) from deployment)`;

const selectBeat = prepared('select_beat', (db) => db.select({ beat: deployment.beat }).from(deployment));

/**
 * Starts one with `newToken` if need be, which needs no confirming if there is no intent to misjudge. Null while there
 * is no agent, and so nothing to lose.
 */
export async function readBeat(db: Sql, newToken: () => string): Promise<StoredBeat | null> {
  const { beat } = one(await selectBeat(db).execute());
  if (beat) return beat;
  await db
    .update(deployment)
    .set({
      beat: sql`(select jsonb_build_object('books', id, 'token', ${newToken()}::text, 'previous', null,
        'position', ${POSITION}, 'answers', 0, 'identity', ${IDENTITY},
        'madeIn', ${INCARNATION}, 'confirmedIn', case when not exists (select from intents) then ${INCARNATION} end) from agents order by serial limit 1)`,
    })
    .where(isNull(deployment.beat));
  return one(await selectBeat(db).execute()).beat;
}
