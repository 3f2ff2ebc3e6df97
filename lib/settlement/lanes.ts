import { eq, type SQL, sql } from 'drizzle-orm';
import { type Database, inSeconds, NOW, param, prepared, type Sql } from '../db/database.ts';
import { IS_SYSTEM_INTENT } from '../db/kinds.ts';
import { jsonRows } from '../db/rows.ts';
import type { Agent } from '../db/schema/agents.ts';
import { intents, lanes, type StoredIntent } from '../db/schema/intents.ts';

/** Whatever its policies allow, one owner gets no more than a tenth of a channel's funds in a day. */
export const OWNER_SHARES = 10n;

const TODAY = sql`(select to_char(${NOW} at time zone 'UTC', 'YYYY-MM-DD'))`;
const feesToday = (ownerId: SQL): SQL =>
  sql`coalesce(case when fees_day = ${TODAY} then (fees_by_owner ->> ${ownerId})::numeric end, 0)`;

/** A channel needs the signer function's signature, which an agent with a person's wallet never asks for. */
const takesChannels = (signer: SQL): SQL => sql`${signer} not in ('wallet', 'hardware')`;

const channelFitFor = (ownerId: SQL): SQL =>
  sql`agent_id is null and spendable >= ${param('minimum')}
    and ${feesToday(ownerId)} * ${sql.raw(String(OWNER_SHARES))} < spendable`;

export const LANE_ROWS = jsonRows(lanes);

/** A freed lane wakes whoever waits for it. This is only the sweeper's safety net. */
export const LANE_WAIT_SECONDS = 600;

const FREE_LANE = sql`
  select address from lanes
  where intent_id is null and coalesce(address = ${param('pinned')},
    (agent_id = ${param('agentId')}
      and not exists (select from intents where waiting_for_lane and agent_id = ${param('agentId')}))
    or (not ${param('ownLane')} and ${takesChannels(sql`${param('signer')}::text`)} and ${channelFitFor(sql`${param('ownerId')}::text`)}
      and not exists (select from intents where waiting_for_lane)))
  order by agent_id is null, last_ledger, address limit 1 for update skip locked`;

const HAS_LANE = sql`(not ${param('needsLane')} or ${param('pinned')}::text is not null or exists (select from leased))`;

const claim = prepared('claim_intent', (db) =>
  db
    .with(
      db.$with('unchanged', {}).as(sql`
        select from intents where id = ${param('id')} and xmin::text = ${param('rowVersion')} for no key update`),
      db.$with('leased', {}).as(sql`
        update lanes set intent_id = ${param('id')}, leased_to_agent = ${param('agentId')}
        where ${param('needsLane')} and exists (select from unchanged) and address = (${FREE_LANE})
        returning address`),
    )
    .update(intents)
    .set({
      tries: sql`tries + ${HAS_LANE}::int`,
      waitingForLane: sql`not ${HAS_LANE}`,
      busyUntil: sql`case when ${HAS_LANE} then ${inSeconds(param('seconds'))} end`,
      dueAt: inSeconds(
        sql`(case when ${HAS_LANE} then ${param('seconds')}::float8 else ${sql.raw(String(LANE_WAIT_SECONDS))} end)`,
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
  seconds: number;
}

/**
 * Makes a queued intent this worker's for some seconds, with the agent's own account if that is free, else the
 * channel that has rested longest. It never jumps the line: while others wait, so does it. Undefined if the
 * intent has changed since it was read.
 */
export async function claimIntent(
  db: Sql,
  { id, agentId, ownLane }: StoredIntent,
  { ownerId, signer }: Agent,
  request: ClaimRequest,
): Promise<{ waiting: boolean; leased: string | null } | undefined> {
  return (await claim(db).execute({ id, agentId, ownLane, ownerId, signer, ...request }))[0];
}

/** The ledger in which the lane's sequence number moved, and what that cost the lane. */
export interface LaneUse {
  ledger: number;
  feeCharged: bigint;
}

/** Ends the leases of the intents in `json`, each a `LaneUse` with its `id`. */
export const releaseLanes = (json: SQL): SQL => sql`
  update lanes set intent_id = null, leased_to_agent = null, last_ledger = greatest(last_ledger, used.ledger),
    -- Balances are read seldom, and a surge can drain a channel in between.
    spendable = spendable - "feeCharged",
    fees_by_owner = (
      select case when fees_day = ${TODAY} then fees_by_owner else '{}' end
        || jsonb_build_object(owner_id, ${feesToday(sql`owner_id`)} + "feeCharged")
      from agents where agents.id = leased_to_agent),
    fees_day = ${TODAY}
  from json_to_recordset(${json}::text::json) as used (id text, ledger integer, "feeCharged" numeric)
  where intent_id = used.id`;

/**
 * An owner's and Purser's own intents go first, so that no queue of an agent's making holds up a withdrawal.
 * Only the latest few are looked at: an agent has an anchor for every hour of its life.
 */
const FIRST_SYSTEM_INTENT = sql`
  select id from (
    select id, serial, waiting_for_lane from intents
    where agent_id = turn.agent_id and ${IS_SYSTEM_INTENT} order by serial desc limit 20) as latest
  where waiting_for_lane order by serial limit 1`;

// `agents_waiting` has each waiting agent's oldest intent, found by hopping through the index, so a long backlog
// costs nothing. The owner with the fewest channels goes first, and its agent with the fewest lanes.
// Nothing here waits for a lock.
const pairUp = prepared('hand_out_lane', (db) =>
  db
    .with(
      db.$with('pair', {}).as(sql`
        with recursive agents_waiting as (
          (select agent_id, serial from intents where waiting_for_lane order by agent_id, serial limit 1)
          union all
          select next.* from agents_waiting, lateral (
            select agent_id, serial from intents where waiting_for_lane and agent_id > agents_waiting.agent_id
            order by agent_id, serial limit 1) as next
        )
        select waiter.id as intent, waiter.agent_id as agent, lane.address as lane
        from (
          select agent_id, owner_id, signer from agents_waiting
          join agents on agents.id = agent_id
          left join (
            select owner_id, count(*) as channels from lanes join agents on agents.id = leased_to_agent
            where lanes.agent_id is null group by owner_id) as holders using (owner_id)
          order by coalesce(channels, 0),
            (select count(*) from lanes where leased_to_agent = agents_waiting.agent_id), agents_waiting.serial
        ) as turn,
        lateral (
          select address, agent_id is not null as own from lanes
          where intent_id is null
            and (agent_id = turn.agent_id or (${takesChannels(sql`turn.signer`)} and ${channelFitFor(sql`turn.owner_id`)}))
          order by agent_id is null, last_ledger, address limit 1 for update skip locked) as lane,
        lateral (
          select * from (
            select id, agent_id from intents where id = (${FIRST_SYSTEM_INTENT})
              and waiting_for_lane::int = 1 -- Spelled so that the whole backlog's index is no choice.
              and (lane.own or not own_lane)
            for no key update skip locked) as system_intent
          union all
          select * from (
            select id, agent_id from intents where waiting_for_lane and agent_id = turn.agent_id
              and (lane.own or not own_lane)
            order by serial limit 1 for no key update skip locked) as oldest
          limit 1) as waiter
        limit 1`),
      db.$with('leased', {}).as(sql`
        update lanes set intent_id = pair.intent, leased_to_agent = pair.agent from pair where address = pair.lane`),
    )
    .update(intents)
    .set({ waitingForLane: false, dueAt: inSeconds(param('seconds')) })
    .where(sql`${intents.id} = (select intent from pair)`)
    .returning({ id: intents.id }),
);

/** Gives one free lane to the intent whose turn it is, and returns that intent's id. */
export async function handOutLane(
  db: Database,
  minimum: bigint,
  dueInSeconds: number,
): Promise<string | undefined> {
  return (await pairUp(db.sql).execute({ minimum, seconds: dueInSeconds }))[0]?.id;
}

export async function noteSpendable(db: Sql, address: string, spendable: bigint): Promise<void> {
  await db
    .update(lanes)
    .set({ spendable, checkedAt: inSeconds(0) })
    .where(eq(lanes.address, address));
}
