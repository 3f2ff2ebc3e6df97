import { and, eq } from 'drizzle-orm';
import { canonicalJson } from '../core/hash.ts';
import { idempotencyMismatch, Refusal } from '../core/refusal.ts';
import { assertNotDeactivated } from '../db/agents.ts';
import type { IntentRequest } from '../kinds/schema.ts';
import type { LockedAgent } from '../pipeline/locked-agent.ts';
import { one, type Sql } from '../db/database.ts';
import { activeOf, cancelSchedules } from './cancel.ts';
import { type Schedule, schedules } from './tables.ts';
import { assertKeyStands, type Caller } from '../pipeline/caller.ts';
import { changeAgent } from '../pipeline/unit-of-work.ts';
import { nextRun } from '../core/cron.ts';
import type { Services } from '../pipeline/services.ts';
import type { Actor } from '../db/chain.ts';
import type { NewSchedule } from '../wire/schedules.ts';
import { type Page, type PageRequest, selectPage } from '../db/page.ts';
import { withAsset } from '../policy/payees.ts';
import { resolve } from '../pipeline/resolve.ts';

const MAX_ACTIVE = 50;

/** An agent pays a reference once, so each run has its own. */
export const intentOfRun = (intent: IntentRequest, runAt: Date): IntentRequest =>
  intent.reference === undefined
    ? intent
    : { ...intent, reference: `${intent.reference}/${runAt.toISOString().slice(0, 16)}Z` };

export async function findSchedule(db: Sql, id: string): Promise<Schedule | undefined> {
  return (await db.select().from(schedules).where(eq(schedules.id, id)))[0];
}

async function findRepeat(
  locked: LockedAgent,
  key: string,
  fields: NewSchedule,
): Promise<Schedule | undefined> {
  const [earlier] = await locked.tx
    .select()
    .from(schedules)
    .where(and(eq(schedules.agentId, locked.agent.id), eq(schedules.idempotencyKey, key)));
  if (!earlier) return undefined;
  const { cron, timeZone, intent } = earlier;
  if (canonicalJson({ cron, timeZone, intent }) === canonicalJson(fields)) return earlier;
  throw idempotencyMismatch('schedule');
}

export function createSchedule(
  services: Services,
  agentId: string,
  caller: Caller,
  asked: NewSchedule,
  idempotencyKey?: string,
): Promise<Schedule> {
  return changeAgent(services, agentId, caller, async ({ locked }) => {
    // Settled now, so that a later policy cannot turn the same amount into another asset.
    const fields = { ...asked, intent: withAsset(await locked.policy(), asked.intent) };
    const earlier = idempotencyKey && (await findRepeat(locked, idempotencyKey, fields));
    if (earlier) return earlier;
    await assertKeyStands(locked, caller);
    assertNotDeactivated(locked.agent);
    resolve(await locked.policy(), fields.intent);
    if ((await locked.tx.$count(schedules, activeOf(locked))) >= MAX_ACTIVE)
      throw new Refusal(
        409,
        'too_many_schedules',
        `An agent may have ${MAX_ACTIVE} schedules. Cancel one first.`,
      );

    const id = services.runtime.newId('sch');
    locked.record({ event: 'schedule.created', details: { scheduleId: id, ...fields } });
    return one(
      await locked.tx
        .insert(schedules)
        .values({
          ...fields,
          id,
          agentId,
          createdBy: locked.actor,
          keyId: caller.keyId,
          idempotencyKey,
          nextRunAt: nextRun(fields.cron, fields.timeZone, locked.now),
          createdAt: locked.now,
        })
        .returning(),
    );
  });
}

export const cancelSchedule = (
  services: Services,
  { id, agentId }: Pick<Schedule, 'id' | 'agentId'>,
  actor: Actor,
  why = `Cancelled by the ${actor.role}.`,
): Promise<void> =>
  changeAgent(services, agentId, actor, ({ locked }) => cancelSchedules(locked, why, eq(schedules.id, id)));

export const listSchedules = (db: Sql, agentId: string, page: PageRequest): Promise<Page<Schedule>> =>
  selectPage(db, schedules, eq(schedules.agentId, agentId), page);
