import { and, eq, gt, type SQL, sql } from 'drizzle-orm';
import { describeError } from '../core/log.ts';
import { NOW, param, prepared } from '../db/database.ts';
import { setDue } from '../db/intents.ts';
import { BEHIND_OWN, intents, IS_RIDER } from '../db/schema/intents.ts';
import { MAX_OPERATIONS } from '../kinds/pack.ts';
import type { WorkMessage } from '../queue/messages.ts';
import { listDue } from '../settlement/attempts.ts';
import { handOutLane } from '../settlement/hand-out.ts';
import type { Services } from './services.ts';

const MAX_HAND_OUTS = 1_000;
const MAX_HURRIED = 100_000;
const MAX_HURRIED_AT_ONCE = 100;

/** The work is already committed and due, so a hint that cannot be sent costs only a wait for the sweeper. */
export async function hint(services: Services, message: WorkMessage, delaySeconds = 0): Promise<void> {
  try {
    await services.work.send(message, { delaySeconds });
  } catch (error) {
    services.log.warn('hint_lost', { kind: message.kind, error: describeError(error) });
  }
}

/** The same, for what a transaction has left to be sent after its commit. */
export async function sendHints({ log }: Services, sends: Iterable<() => Promise<void>>): Promise<void> {
  const lost = (error: unknown): void => log.warn('hint_lost', { error: describeError(error) });
  await Promise.all([...sends].map((send) => send().catch(lost)));
}

export const wake = (services: Services, intentId: string, delaySeconds = 0): Promise<void> =>
  hint(services, { v: 1, kind: 'intent', intentId }, delaySeconds);

/**
 * A pack's last operation is the bump that makes it safe to pack its survivors again. Only where a second server must
 * agree that it failed, and no signed approval rests on it, may a payment have that place.
 */
export const mostInPack = ({ second, config }: Services): number =>
  second && !config.approvers ? MAX_OPERATIONS : MAX_OPERATIONS - 1;

/** Gives free lanes to the intents that wait for one, and wakes them. */
export async function handOutLanes(services: Services, most = MAX_HAND_OUTS): Promise<void> {
  const { db, config } = services;
  const terms = { minimum: config.maxFee, seconds: config.claimSeconds, riders: mostInPack(services) - 1 };
  for (let count = 0; count < most; count++) {
    const intentId = await handOutLane(db, terms);
    if (intentId === undefined) return;
    await wake(services, intentId);
  }
}

/** After a stop, has queued intents judged again now, so that their reservations end. The sweeper finds the rest. */
export const hurryQueued = (services: Services, agentId?: string): Promise<void> =>
  hurry(services, agentId === undefined ? undefined : eq(intents.agentId, agentId));

/** After a wait in which messages were dropped. Those in line for a lane need none, and must not crowd out the rest. */
export async function resumeQueued(services: Services): Promise<void> {
  await hurry(services, sql`not waiting_for_lane and not ${IS_RIDER}`);
  await handOutLanes(services);
}

async function hurry(services: Services, which: SQL | undefined): Promise<void> {
  const queued = and(eq(intents.status, 'queued'), which);
  const ids = await setDue(services.db.sql, queued, 0, MAX_HURRIED);
  // Those that a worker had locked were passed over, and it may be putting them in line for a lane.
  const missed = await services.db.sql
    .select({ id: intents.id })
    .from(intents)
    .where(and(queued, gt(intents.dueAt, NOW)))
    .limit(MAX_HURRIED_AT_ONCE);
  const first = [...ids.slice(0, MAX_HURRIED_AT_ONCE), ...missed.map(({ id }) => id)];
  await Promise.all(first.map((id) => wake(services, id)));
}

const freeThoseBehind = prepared('free_those_behind', (db) =>
  db
    .update(intents)
    .set({ busyUntil: null, dueAt: NOW })
    .where(
      sql`id = any(array(
      select id from intents where agent_id = ${param('agentId')} and ${BEHIND_OWN}
        and not waiting_for_lane and not ${IS_RIDER}
      order by serial limit ${sql.raw(String(MAX_HURRIED_AT_ONCE))} for no key update skip locked))`,
    )
    .returning({ id: intents.id }),
);

/** After a payment has ended, wakes the agent's intents that needed to know how. */
export async function wakeThoseBehind(services: Services, agentId: string): Promise<void> {
  const freed = await freeThoseBehind(services.db.sql).execute({ agentId });
  await Promise.all(freed.map(({ id }) => wake(services, id)));
}

/** The sweeper's safety net under the follower, and what brings it back to an attempt that it put off. */
export async function wakeFollower(services: Services): Promise<void> {
  if ((await listDue(services.db.sql)).length > 0) await hint(services, { v: 1, kind: 'follow' });
}
