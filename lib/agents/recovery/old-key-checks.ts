import { and, eq, isNull, lt, notInArray, or, type SQL, sql } from 'drizzle-orm';
import { PURSER_SIGNS } from '../../db/agents.ts';
import { type Database, inSeconds, NOW, type Sql } from '../../db/database.ts';
import { agents } from '../../db/schema/agents.ts';
import { lanes } from '../../db/schema/intents.ts';
import { IS_SYSTEM_INTENT } from '../../db/kinds.ts';
import { oldKeyChecks, recoveryKeys } from './tables.ts';

const NONE = 'none';
const RECHECK_CLEAN_SECONDS = 86_400;

/** A change of key is also the time to gather those that were pinned before any was noted here. */
export async function notePinnedKey(db: Database, pinned: string | null): Promise<void> {
  const address = pinned ?? NONE;
  if ((await db.sql.$count(recoveryKeys, eq(recoveryKeys.address, address))) > 0) return;
  await db.sql.execute(sql`
    insert into recovery_keys (address)
    select address from (
      select ${address}::text as address
      union select recovery_address from agents
      union select recovery_address from channel_recovery
      union select intent ->> 'signer' from intents where ${IS_SYSTEM_INTENT}
    ) as pinned where address is not null order by address
    on conflict do nothing`);
}

export async function listOldKeys(db: Sql, pinned: string | null): Promise<string[]> {
  const rows = await db
    .select()
    .from(recoveryKeys)
    .where(notInArray(recoveryKeys.address, [NONE, pinned ?? NONE]))
    .orderBy(recoveryKeys.address);
  return rows.map(({ address }) => address);
}

/** An account that has not been read since the key changed counts as having an old one. */
const mayHaveOldKey = (pinned: string | null): SQL =>
  sql`(${oldKeyChecks.pinned} is distinct from ${pinned ?? NONE} or ${oldKeyChecks.found} <> '[]')`;

type Account = { address: string; agentId: string | null };

/** Of the accounts whose key Purser holds. */
const selectAccounts = (db: Sql, which: SQL | undefined, order: SQL, limit: number): Promise<Account[]> =>
  db
    .select({ address: lanes.address, agentId: lanes.agentId })
    .from(lanes)
    .leftJoin(agents, eq(agents.id, lanes.agentId))
    .leftJoin(oldKeyChecks, eq(oldKeyChecks.address, lanes.address))
    .where(and(or(isNull(lanes.agentId), and(agents.funded.getSQL(), PURSER_SIGNS)), which))
    .orderBy(order, lanes.serial)
    .limit(limit);

export const listWithOldKey = (db: Sql, pinned: string | null, limit: number): Promise<Account[]> =>
  selectAccounts(db, mayHaveOldKey(pinned), sql`${lanes.agentId} is not null`, limit);

/** The accounts that have waited longest for a read, which then go to the back of the line. */
export async function takeDueAccounts(
  db: Sql,
  pinned: string | null,
  retrySeconds: number,
  limit: number,
): Promise<string[]> {
  const { askedAt } = oldKeyChecks;
  const isDue = or(
    isNull(askedAt),
    lt(askedAt, inSeconds(-RECHECK_CLEAN_SECONDS)),
    and(mayHaveOldKey(pinned), lt(askedAt, inSeconds(-retrySeconds))),
  );
  const due = (await selectAccounts(db, isDue, sql`${askedAt} nulls first`, limit)).map(
    ({ address }) => address,
  );
  for (const address of due)
    // The channel may have been removed since it was chosen.
    await db.execute(sql`
      insert into old_key_checks (address, asked_at)
      select address, ${NOW} from lanes where address = ${address} for key share
      on conflict (address) do update set asked_at = excluded.asked_at`);
  return due;
}

export async function noteOldKeys(
  db: Sql,
  address: string,
  pinned: string | null,
  found: string[],
): Promise<void> {
  await db
    .update(oldKeyChecks)
    .set({ pinned: pinned ?? NONE, found })
    .where(eq(oldKeyChecks.address, address));
}
