import { eq, inArray, sql } from 'drizzle-orm';
import type { Wait } from '../core/progress.ts';
import { isAtRest, isFinal } from '../core/status.ts';
import { personSigns } from '../db/agents.ts';
import { UNCONFIRMED } from '../db/beat.ts';
import type { Sql } from '../db/database.ts';
import { IS_SYSTEM_INTENT } from '../db/kinds.ts';
import { agents } from '../db/schema/agents.ts';
import { intents, type StoredIntent } from '../db/schema/intents.ts';
import { AWAITING_FUNDS, LANE_BUSY } from './retry.ts';
import type { Services } from './services.ts';
import { stopOn } from './stop.ts';

// What an unfinished intent waits for. It is worked out when asked, so the pipeline writes nothing for it.

/** What its own row does not tell. */
interface Surroundings {
  held?: boolean;
  unconfirmed?: boolean;
  /** Its attempt will not be signed, and can only expire. */
  abandoned?: boolean;
  personSigns?: boolean;
  ahead?: number | undefined;
}

const wait = (code: Wait['code'], message: string): Wait => ({ code, message });

const WORKER = wait('worker', 'Waiting for the pipeline to take it up.');
const HOLD = wait('hold', 'Waiting for the operator to end a hold on payments.');
const LANE = wait('lane', 'Waiting for a lane.');
const APPROVAL = wait('approval', 'Waiting for a person’s approval.');
const SIGNATURE = wait('signature', 'Waiting for the owner’s wallet to sign.');
const SIGNER = wait('signer', 'Waiting for the signer.');
const SELLER = wait('seller', 'Waiting for the seller to settle it.');
const LANDING = wait('ledger', 'Waiting for the ledger to show what became of it.');
const EXPIRY = wait(
  'ledger',
  'It was stopped or refused. Waiting for the ledger to show that it cannot land.',
);
const SERVER = wait('ledger', 'Waiting for the ledger’s server to answer or catch up.');
const RETRY = wait('retry', 'Waiting for a person to retry or cancel it.');

/** By the code of the error that put it aside. */
const PUT_ASIDE = new Map([
  [AWAITING_FUNDS, wait('funds', 'Waiting for the account to be funded.')],
  ['payments_in_flight', wait('funds', 'Waiting to see what this agent’s earlier payments leave.')],
  ['channel_unusable', LANE],
  ['ledger_unavailable', SERVER],
  ['ledger_lagging', SERVER],
  ['sequence_moved', SERVER],
  ['network_reset', SERVER],
]);

function inLine(ahead: number): Wait {
  const place = ahead === 0 ? 'next in line' : `behind ${ahead} of this agent’s intents`;
  return { code: 'lane', message: `Waiting for a lane, ${place}.`, ahead };
}

/** Null once it has ended. With no `around`, as far as the row shows. */
export function waitOf(intent: StoredIntent, around: Surroundings = {}): Wait | null {
  const { status, error } = intent;
  if (isFinal(status)) return null;
  if (status === 'awaiting_approval') return APPROVAL;
  if (status === 'awaiting_signature') return SIGNATURE;
  if (status === 'dead_letter') return RETRY;
  if (status === 'submitted') return intent.paymentHeader ? SELLER : LANDING;
  if (status === 'signing') return around.abandoned ? EXPIRY : around.personSigns ? SIGNATURE : SIGNER;
  if (around.held) return HOLD;
  if (around.unconfirmed) return SIGNER;
  if (error?.code !== AWAITING_FUNDS && intent.waitingForLane)
    return around.ahead === undefined ? LANE : inLine(around.ahead);
  if (error?.message === LANE_BUSY.message) return LANE;
  return PUT_ASIDE.get(error?.code ?? '') ?? WORKER;
}

/** Other agents and batches share the lanes in turns and so have no place in this line, nor may their owners' work show. */
async function placesInLine(db: Sql, waiting: StoredIntent[]): Promise<Map<string, number>> {
  if (waiting.length === 0) return new Map();
  const place = sql<number>`row_number() over (partition by agent_id, batch_id order by (${IS_SYSTEM_INTENT}) desc, serial)::int`;
  const line = db
    .select({ id: intents.id, place: place.as('place') })
    .from(intents)
    .where(
      sql`waiting_for_lane and ${inArray(intents.agentId, [...new Set(waiting.map(({ agentId }) => agentId))])}`,
    )
    .as('line');
  const ids = waiting.map(({ id }) => id);
  const rows = await db.select().from(line).where(inArray(line.id, ids));
  return new Map(rows.map((row) => [row.id, row.place - 1]));
}

/** For each of these, in their order. It asks the database nothing if none is `queued` or `signing`. */
export async function readWaits({ db, config }: Services, list: StoredIntent[]): Promise<(Wait | null)[]> {
  const open = list.filter(({ status }) => !isAtRest(status) && status !== 'submitted');
  if (open.length === 0) return list.map((intent) => waitOf(intent));
  const ids = open.map(({ id }) => id);
  const rows = await db.sql
    .select({
      id: intents.id,
      agent: agents,
      killSwitch: sql<boolean>`(select kill_switch from deployment)`,
      held: sql<boolean>`(select held_since is not null from deployment)`,
      unconfirmed: UNCONFIRMED,
      refused: sql<boolean>`exists (select from attempts where attempts.id = intents.attempt_id and refusal is not null)`,
    })
    .from(intents)
    .innerJoin(agents, eq(agents.id, intents.agentId))
    .where(inArray(intents.id, ids));
  const found = new Map(rows.map((row) => [row.id, row]));
  const places = await placesInLine(
    db.sql,
    open.filter(({ waitingForLane }) => waitingForLane),
  );
  return list.map((intent) => {
    const row = found.get(intent.id);
    if (!row) return waitOf(intent);
    const unreconciled = row.agent.unreconciledSince !== null;
    return waitOf(intent, {
      held: config.held || row.held || unreconciled,
      unconfirmed: row.unconfirmed,
      abandoned: row.refused || unreconciled || stopOn(row, intent.intent) !== null,
      personSigns: personSigns(row.agent),
      ahead: places.get(intent.id) ?? 0,
    });
  });
}
