import { eq, type SQL, sql } from 'drizzle-orm';
import { inSeconds, NOW, param, prepared, type Sql } from '../db/database.ts';
import { jsonRows } from '../db/rows.ts';
import type { Agent } from '../db/schema/agents.ts';
import { intents, lanes, type StoredIntent } from '../db/schema/intents.ts';

/** Whatever its policies allow, one owner gets no more than a tenth of a channel's funds in a day. */
export const OWNER_SHARES = 10n;

const TODAY = sql`(select to_char(${NOW} at time zone 'UTC', 'YYYY-MM-DD'))`;
const feesToday = (ownerId: SQL): SQL =>
  sql`coalesce(case when fees_day = ${TODAY} then (fees_by_owner ->> ${ownerId})::numeric end, 0)`;

/** A channel needs the signer function's signature, which an agent with a person's wallet never asks for. */
export const takesChannels = (signer: SQL): SQL => sql`${signer} not in ('wallet', 'hardware')`;

export const channelFitFor = (ownerId: SQL): SQL =>
  sql`agent_id is null and spendable >= ${param('minimum')}
    and ${feesToday(ownerId)} * ${sql.raw(String(OWNER_SHARES))} < spendable`;

export const LANE_ROWS = jsonRows(lanes);

/** A freed lane wakes whoever waits for it. This is only the sweeper's safety net. */
const LANE_WAIT_SECONDS = 600;
/** The same for a batch's rows, of which thousands may wait days for funds. Each sweep hands out lanes anyway. */
export const ROW_WAIT_SECONDS = 24 * 3600;

const FREE_LANE = sql`
  select address from lanes
  where intent_id is null and coalesce(address = ${param('pinned')},
    (agent_id = ${param('agentId')}
      and not exists (select from intents where waiting_for_lane and agent_id = ${param('agentId')}))
    or (not ${param('ownLane')} and ${takesChannels(sql`${param('signer')}::text`)} and ${channelFitFor(sql`${param('ownerId')}::text`)}
      and not exists (select from intents where waiting_for_lane)))
  order by (agent_id is null) <> ${param('channelFirst')}, last_ledger, address limit 1 for update skip locked`;

const HAS_LANE = sql`(not ${param('needsLane')} or ${param('pinned')}::text is not null or exists (select from leased))`;

const claim = prepared('claim_intent', (db) =>
  db
    .with(
      db.$with('unchanged', {}).as(sql`
        select from intents where id = ${param('id')} and xmin::text = ${param('rowVersion')} for no key update`),
      db.$with('leased', {}).as(sql`
        update lanes set intent_id = ${param('id')}, leased_to_agent = ${param('agentId')}, batch_id = ${param('batchId')}
        where ${param('needsLane')} and (${param('batchId')}::text is null or ${param('pinned')}::text is not null)
          and exists (select from unchanged) and address = (${FREE_LANE})
        returning address`),
    )
    .update(intents)
    .set({
      tries: sql`tries + ${HAS_LANE}::int`,
      waitingForLane: sql`not ${HAS_LANE}`,
      busyUntil: sql`case when ${HAS_LANE} then ${inSeconds(param('seconds'))} end`,
      dueAt: inSeconds(
        sql`(case when ${HAS_LANE} then ${param('seconds')}::float8
          when batch_id is null then ${sql.raw(String(LANE_WAIT_SECONDS))} else ${sql.raw(String(ROW_WAIT_SECONDS))} end)`,
      ),
    })
    .where(sql`${intents.id} = ${param('id')} and exists (select from unchanged)`)
    .returning({ waiting: intents.waitingForLane, leased: sql<string | null>`(select address from leased)` }),
);

export interface ClaimRequest {
  /** The intent's `xmin` when it was read. Whatever leases or frees its lane writes its row too. */
  rowVersion: string;
  needsLane: boolean;
  /** The source of the pair that it keeps. It takes that lane if it is free, and else goes on with none. */
  pinned: string | null;
  /** What a channel must be able to spend. */
  minimum: bigint;
  /** Nobody can pay the fee on the agent's own account. */
  channelFirst: boolean;
  seconds: number;
}

/**
 * Makes a queued intent this worker's for some seconds, with the agent's own account if that is free, else the
 * channel that has rested longest. It never jumps the line: while others wait, so does it, and a batch's row always
 * does, since packs are made there. Undefined if the intent has changed since it was read.
 */
export async function claimIntent(
  db: Sql,
  { id, agentId, ownLane, batchId }: StoredIntent,
  { ownerId, signer }: Agent,
  request: ClaimRequest,
): Promise<{ waiting: boolean; leased: string | null } | undefined> {
  return (await claim(db).execute({ id, agentId, ownLane, batchId, ownerId, signer, ...request }))[0];
}

const fitChannel = prepared('fit_channel', (db) =>
  db
    .select({ address: lanes.address })
    .from(lanes)
    .where(channelFitFor(sql`${param('ownerId')}::text`))
    .limit(1),
);

/** Whether a channel would pay a fee for this owner, now or once it is free. */
export const hasFitChannel = async (db: Sql, ownerId: string, minimum: bigint): Promise<boolean> =>
  (await fitChannel(db).execute({ ownerId, minimum })).length > 0;

/** The ledger in which the lane's sequence number moved, and what that cost the lane. */
export interface LaneUse {
  ledger: number;
  feeCharged: bigint;
}

/** An intent that gives up its lane or, if it `stays`, only tells of its use. */
export type Release = Pick<StoredIntent, 'id' | 'batchId'> & LaneUse & { stays: true | null };

/** For the `Release`s in `json`. A lane is free once the last of its pack has left. */
export const releaseLanes = (json: SQL): SQL => sql`
  with given as (
    select * from json_to_recordset(${json}::text::json)
      as given (id text, "batchId" text, ledger integer, "feeCharged" numeric, stays boolean)),
  held as (
    select address, intent_id as id from lanes where intent_id = any(array(select id from given))
    union all
    select address, unnest(riders) from lanes
    where intent_id is not null and batch_id = any(array(select distinct "batchId" from given))),
  used as (
    select address, coalesce(array_agg(id) filter (where stays is null), '{}') as leaving,
      max(ledger) as ledger, sum("feeCharged") as fee
    from held join given using (id) group by address)
  update lanes set
    (intent_id, riders, leased_to_agent) = (
      select rest[1], rest[2:], case when rest[1] is not null then leased_to_agent end
      from (select array(
        select id from unnest(intent_id || riders) with ordinality as pack (id, place)
        where id <> all(leaving) order by place) as rest) as remaining),
    last_ledger = greatest(last_ledger, used.ledger),
    -- Balances are read seldom, and a surge can drain a channel in between.
    spendable = spendable - fee,
    fees_by_owner = (
      select case when fees_day = ${TODAY} then fees_by_owner else '{}' end
        || jsonb_build_object(owner_id, ${feesToday(sql`owner_id`)} + fee)
      from agents where agents.id = leased_to_agent),
    fees_day = ${TODAY}
  from used where lanes.address = used.address and intent_id is not null`;

export async function noteSpendable(db: Sql, address: string, spendable: bigint): Promise<void> {
  await db
    .update(lanes)
    .set({ spendable, checkedAt: inSeconds(0) })
    .where(eq(lanes.address, address));
}
