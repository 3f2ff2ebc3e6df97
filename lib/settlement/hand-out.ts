import { type SQL, sql } from 'drizzle-orm';
import { type Database, inSeconds, NOW, param, prepared } from '../db/database.ts';
import { IS_SYSTEM_INTENT, PACKABLE } from '../db/kinds.ts';
import { BATCH_OPEN } from '../db/schema/batches.ts';
import { intents, LINE } from '../db/schema/intents.ts';
import { channelFitFor, takesChannels } from './lanes.ts';

// Who gets a free lane, and with which others. This is where packs are made.

/** Of a pack's intents as JSON, so that the request for its signature fits a queue's message. */
const MAX_PACK_BYTES = 100_000;

/**
 * An owner's and Purser's own intents go first, so that no queue of an agent's making holds up a withdrawal.
 * Only the latest few are looked at: an agent has an anchor for every hour of its life.
 */
const FIRST_SYSTEM_INTENT = sql`
  select id from (
    select id, serial, waiting_for_lane from intents
    where agent_id = turn.agent_id and ${IS_SYSTEM_INTENT} order by serial desc limit 20) as latest
  where waiting_for_lane order by serial limit 1`;

const WAITER = sql`id, agent_id, batch_id, attempt_id, approval_id, ${PACKABLE} as packs, error ->> 'code' as why`;

const firstIn = (line: SQL): SQL => sql`
  select ${WAITER} from intents where waiting_for_lane and agent_id = turn.agent_id and ${LINE} = ${line}
    and (lane.own or not own_lane)
  order by serial limit 1 for no key update skip locked`;

const FIRST_ROW = sql`
  select first_row.* from (
    select id from batches where agent_id = turn.agent_id and ${BATCH_OPEN}
      and (rest_until is null
        or (rest_until <= ${NOW} and not exists (select from lanes where batch_id = batches.id and intent_id is not null)))
    order by id is not distinct from lane.batch_id, serial) as batch,
  lateral (${firstIn(sql`batch.id`)}) as first_row`;

// Rows that share their last attempt share what is known of it. While funds are short, one row alone looks for them.
const RIDERS = sql`
  select id, serial from (
    select id, serial, sum(bytes) over (order by serial) as bytes from (
      select id, serial, octet_length(intent::text) as bytes from intents
      where waiting_for_lane and agent_id = (select agent_id from pair) and ${LINE} = (select batch_id from pair)
        and (select packs and (why is distinct from 'awaiting_funds'
          or (select rest_until is null from batches where batches.id = pair.batch_id)) from pair)
        and id <> (select id from pair) and ${PACKABLE}
        and attempt_id is not distinct from (select attempt_id from pair)
        and approval_id is not distinct from (select approval_id from pair)
      order by serial limit ${param('riders')} for no key update skip locked) as next) as summed
  where bytes <= ${sql.raw(String(MAX_PACK_BYTES))}`;

// `agents_waiting` has the head of each waiting agent's first line, found by hopping through the index, so a long
// backlog costs nothing. The owner with the fewest channels goes first, and its agent with the fewest lanes. A lane
// serves batches and single intents by turns, so that neither starves the other. Nothing here waits for a lock.
const pairUp = prepared('hand_out_lane', (db) =>
  db
    .with(
      db.$with('pair', {}).as(sql`
        with recursive agents_waiting as (
          (select agent_id, serial from intents where waiting_for_lane order by agent_id, ${LINE}, serial limit 1)
          union all
          select next.* from agents_waiting, lateral (
            select agent_id, serial from intents where waiting_for_lane and agent_id > agents_waiting.agent_id
            order by agent_id, ${LINE}, serial limit 1) as next
        )
        select waiter.*, lane.address as lane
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
          select address, agent_id is not null as own, batch_id from lanes
          where intent_id is null
            and (agent_id = turn.agent_id or (${takesChannels(sql`turn.signer`)} and ${channelFitFor(sql`turn.owner_id`)}))
          order by agent_id is null, last_ledger, address limit 1 for update skip locked) as lane,
        lateral (
          select * from (
            select ${WAITER} from intents where id = (${FIRST_SYSTEM_INTENT})
              and waiting_for_lane::int = 1 -- Spelled so that the whole backlog's index is no choice.
              and (lane.own or not own_lane)
            for no key update skip locked) as system_intent
          union all
          select * from (${firstIn(sql`''`)}) as single where lane.batch_id is not null
          union all
          select * from (${FIRST_ROW}) as batch_row
          union all
          select * from (${firstIn(sql`''`)}) as single
          limit 1) as waiter
        limit 1`),
      db.$with('riding', {}).as(RIDERS),
      db.$with('leased', {}).as(sql`
        update lanes set intent_id = pair.id, leased_to_agent = pair.agent_id, batch_id = pair.batch_id,
          riders = array(select id from riding order by serial)
        from pair where address = pair.lane`),
    )
    .update(intents)
    .set({ waitingForLane: false, dueAt: inSeconds(param('seconds')) })
    .where(sql`${intents.id} = any(array(select id from pair union all select id from riding))`)
    .returning({ lead: sql<string>`(select id from pair)` }),
);

export interface HandOut {
  /** What a channel must be able to spend. */
  minimum: bigint;
  /** Until the sweeper wakes it. */
  seconds: number;
  /** The most rows that may go with the first. */
  riders: number;
}

/** Gives one free lane to the pack whose turn it is, and returns its lead's id. */
export async function handOutLane(db: Database, terms: HandOut): Promise<string | undefined> {
  return (await pairUp(db.sql).execute({ ...terms }))[0]?.lead;
}
