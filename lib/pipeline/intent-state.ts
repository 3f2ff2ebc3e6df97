import { sql } from 'drizzle-orm';
import { accountsJson, Budgets, pendingJson } from '../budgets/budgets.ts';
import { KEY_ENDED } from '../budgets/tasks.ts';
import { UNCONFIRMED } from '../db/beat.ts';
import { NOW, one, param, prepared, type Sql } from '../db/database.ts';
import { jsonRows } from '../db/rows.ts';
import { type Agent, agents } from '../db/schema/agents.ts';
import type { Attempt } from '../db/schema/attempts.ts';
import { intents, type Lane, lesseesOf, RIDDEN, type StoredIntent } from '../db/schema/intents.ts';
import { ATTEMPT_ROWS } from '../settlement/attempts.ts';
import { LANE_ROWS } from '../settlement/lanes.ts';

// An intent with all that its next step needs, in one statement.

export const INTENT_ROWS = jsonRows(intents, 'id');
const AGENT_ROWS = jsonRows(agents);

export interface IntentState {
  intent: StoredIntent;
  /** The lane that it has leased, alone or with its pack. */
  lane: Lane | null;
  /** Its latest, live or not. */
  attempt: Attempt | null;
  keyRevoked: boolean;
}

const KEY_REVOKED = sql<boolean>`coalesce((select ${KEY_ENDED} from api_keys where api_keys.id = intents.key_id), false)`;

export const liveAttemptOf = ({ attempt }: IntentState): Attempt | null =>
  attempt?.outcome === null ? attempt : null;

const selectSituation = prepared('intent_situation', (db) =>
  db
    .select({
      intent: INTENT_ROWS.select,
      lane: sql`coalesce((select ${LANE_ROWS.select} from lanes where intent_id = intents.id),
        (select ${LANE_ROWS.select} from lanes where ${RIDDEN}))`,
      attempt: sql`(select ${ATTEMPT_ROWS.select} from attempts where attempts.id = intents.attempt_id)`,
      keyRevoked: KEY_REVOKED,
      rowVersion: sql<string>`intents.xmin::text`,
      agent: sql`(select ${AGENT_ROWS.select} from agents where agents.id = intents.agent_id)`,
      now: NOW,
      killSwitch: sql<boolean>`(select kill_switch from deployment)`,
      held: sql<boolean>`(select held_since is not null from deployment)`,
      unconfirmed: UNCONFIRMED,
      channelKey: sql<string | null>`(select channel_key from deployment)`,
    })
    .from(intents)
    .where(sql`intents.id = ${param('id')}`),
);

/** Read with no lock, so it only spares work: whatever changes the intent checks again under one. */
export interface Situation extends IntentState {
  rowVersion: string;
  agent: Agent;
  now: Date;
  killSwitch: boolean;
  held: boolean;
  unconfirmed: boolean;
  channelKey: string | null;
}

export async function readSituation(db: Sql, id: string): Promise<Situation | undefined> {
  const [row] = await selectSituation(db).execute({ id });
  return (
    row && {
      ...row,
      intent: INTENT_ROWS.parse(row.intent),
      lane: row.lane ? (LANE_ROWS.parse(row.lane) as Lane) : null,
      attempt: row.attempt ? (ATTEMPT_ROWS.parse(row.attempt) as Attempt) : null,
      agent: AGENT_ROWS.parse(row.agent) as Agent,
    }
  );
}

// A pack's rows share their lane and their attempt, so each of those is read once.
const selectLocked = prepared('lock_intents', (db) =>
  db
    .with(
      db.$with('locked', {}).as(sql`
        select intents.* from json_array_elements_text(${param('ids')}::text::json) as wanted,
          lateral (select * from intents where id = wanted.value for no key update) as intents`),
    )
    .select({
      intents: sql<[intent: unknown, keyRevoked: boolean, reserved: unknown[]][]>`(
        select json_agg(json_build_array(${INTENT_ROWS.select}, ${KEY_REVOKED}, ${pendingJson(sql`intents.id`)}))
        from locked as intents)`,
      attempts: sql<[attempt: unknown, reserved: unknown[]][] | null>`(
        select json_agg(json_build_array(${ATTEMPT_ROWS.select}, ${pendingJson(sql`attempts.id`)}))
        from attempts where id = any(array(select distinct attempt_id from locked)))`,
      lanes: sql<unknown[] | null>`(
        select json_agg(${LANE_ROWS.select}) from lanes where address = any(array(
          select address from lanes where intent_id = any(array(select id from locked))
          union all
          select address from lanes
          where intent_id is not null and batch_id = any(array(select distinct batch_id from locked)))))`,
      accounts: accountsJson(param('agentId')),
      channelKey: sql<string | null>`channel_key`,
    })
    .from(sql`deployment`),
);

/** Take the agent's lock first. `budgets` learns its accounts, and what these intents have reserved. */
export async function lockIntents(
  tx: Sql,
  agentId: string,
  ids: string[],
  budgets: Budgets,
): Promise<{ states: IntentState[]; channelKey: string | null }> {
  const found = one(await selectLocked(tx).execute({ agentId, ids: JSON.stringify(ids) }));
  budgets.know(found.accounts);
  const attempts = new Map<string | null, Attempt>();
  for (const [json, reserved] of found.attempts ?? []) {
    const attempt = ATTEMPT_ROWS.parse(json) as Attempt;
    attempts.set(attempt.id, attempt);
    budgets.knowPending(attempt.id, reserved);
  }
  const leased = (found.lanes ?? []).map((json) => LANE_ROWS.parse(json) as Lane);
  const lanes = new Map(leased.flatMap((lane) => lesseesOf(lane).map((id) => [id, lane] as const)));
  const states = found.intents.map(([json, keyRevoked, reserved]): IntentState => {
    const intent = INTENT_ROWS.parse(json);
    budgets.knowPending(intent.id, reserved);
    const [lane = null, attempt = null] = [lanes.get(intent.id), attempts.get(intent.attemptId)];
    return { intent, lane, attempt, keyRevoked };
  });
  return { states, channelKey: found.channelKey };
}
