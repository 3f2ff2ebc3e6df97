import { type SQL, sql } from 'drizzle-orm';
import { accountsJson, Budgets, pendingJson } from '../budgets/budgets.ts';
import { KEY_ENDED } from '../budgets/tasks.ts';
import { NOW, one, param, prepared, type Sql } from '../db/database.ts';
import { jsonRows } from '../db/rows.ts';
import { type Agent, agents } from '../db/schema/agents.ts';
import type { Attempt } from '../db/schema/attempts.ts';
import { intents, type Lane, type StoredIntent } from '../db/schema/intents.ts';
import { ATTEMPT_ROWS } from '../settlement/attempts.ts';
import { LANE_ROWS } from '../settlement/lanes.ts';

// An intent with all that its next step needs, in one statement.

export const INTENT_ROWS = jsonRows(intents, 'id');
const AGENT_ROWS = jsonRows(agents);

export interface IntentState {
  intent: StoredIntent;
  /** The lane that it has leased. */
  lane: Lane | null;
  /** Its latest, live or not. */
  attempt: Attempt | null;
  keyRevoked: boolean;
}

type Json = Record<keyof IntentState, unknown>;

const STATE = {
  intent: INTENT_ROWS.select,
  lane: sql`(select ${LANE_ROWS.select} from lanes where intent_id = intents.id)`,
  attempt: sql`(select ${ATTEMPT_ROWS.select} from attempts where attempts.id = intents.attempt_id)`,
  keyRevoked: sql`coalesce((select ${KEY_ENDED} from api_keys where api_keys.id = intents.key_id), false)`,
};

const parse = ({ intent, lane, attempt, keyRevoked }: Json): IntentState => ({
  intent: INTENT_ROWS.parse(intent),
  lane: lane ? (LANE_ROWS.parse(lane) as Lane) : null,
  attempt: attempt ? (ATTEMPT_ROWS.parse(attempt) as Attempt) : null,
  keyRevoked: keyRevoked === true,
});

export const liveAttemptOf = ({ attempt }: IntentState): Attempt | null =>
  attempt?.outcome === null ? attempt : null;

const selectSituation = prepared('intent_situation', (db) =>
  db
    .select({
      ...STATE,
      rowVersion: sql<string>`intents.xmin::text`,
      agent: sql`(select ${AGENT_ROWS.select} from agents where agents.id = intents.agent_id)`,
      now: NOW,
      killSwitch: sql<boolean>`(select kill_switch from deployment)`,
      held: sql<boolean>`(select held_since is not null from deployment)`,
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
  channelKey: string | null;
}

export async function readSituation(db: Sql, id: string): Promise<Situation | undefined> {
  const [row] = await selectSituation(db).execute({ id });
  return row && { ...row, ...parse(row), agent: AGENT_ROWS.parse(row.agent) as Agent };
}

const each = (value: SQL): SQL =>
  sql`(select value from json_array_elements_text(${value}::text::json)) as wanted`;

const selectLocked = prepared('lock_intents', (db) =>
  db
    .select({
      ...STATE,
      reserved: pendingJson(sql`intents.id`),
      feeReserved: pendingJson(sql`intents.attempt_id`),
      accounts: accountsJson(param('agentId')),
      channelKey: sql<string | null>`(select channel_key from deployment)`,
    })
    .from(
      sql`${each(param('ids'))}, lateral (select * from intents where id = wanted.value for no key update) as intents`,
    ),
);

/** Take the agent's lock first. `budgets` learns its accounts, and what these intents have reserved. */
export async function lockIntents(
  tx: Sql,
  agentId: string,
  ids: string[],
  budgets: Budgets,
): Promise<{ states: IntentState[]; channelKey: string | null }> {
  const rows = await selectLocked(tx).execute({ agentId, ids: JSON.stringify(ids) });
  const states = rows.map((row) => {
    const state = parse(row);
    budgets.know(row.accounts);
    budgets.knowPending(state.intent.id, row.reserved);
    if (state.attempt) budgets.knowPending(state.attempt.id, row.feeReserved);
    return state;
  });
  return { states, channelKey: one(rows).channelKey };
}
