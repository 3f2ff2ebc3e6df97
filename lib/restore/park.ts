import { and, eq, gte, inArray, lte } from 'drizzle-orm';
import { inChunks } from '../core/chunks.ts';
import type { AgentIntent, IntentRequest } from '../kinds/schema.ts';
import { kindOfRequest, planOf } from '../kinds/kinds.ts';
import { resolveIntent } from '../policy/payees.ts';
import type { Policy } from '../policy/schema.ts';
import { lockIntent } from '../db/intents.ts';
import type { Agent } from '../db/schema/agents.ts';
import { recollections } from '../db/schema/attempts.ts';
import { intents, type StoredIntent } from '../db/schema/intents.ts';
import { schedules } from '../schedules/tables.ts';
import type { UnitOfWork } from '../pipeline/unit-of-work.ts';
import type { Failure } from '../core/status.ts';
import { nextRun } from '../core/cron.ts';
import { failure } from '../pipeline/status.ts';
import { isUnproven, isUnreconciled, RESTORED, UNPROVEN, unproven } from '../pipeline/unproven.ts';
import { hint } from '../pipeline/wake.ts';
import { MAX_RECALLED, type Signing } from '../queue/messages.ts';
import { type FindDoubt, readDoubts } from './doubts.ts';
import { BATCH, endWait, type Step, WAITING, whileHeld } from './step.ts';
import { settleBySignings } from './witness.ts';

const MAY_BE_CANCELLED = failure(
  RESTORED,
  'It was not paid, but it was open in the backup, and may have been cancelled since. Retry it or cancel it.',
);

/** Enough of what a run would become to tell its fingerprint. */
function intentOf({ contractAddress }: Agent, policy: Policy, request: IntentRequest): AgentIntent | null {
  const intent = resolveIntent(policy, request);
  if (!intent || !contractAddress) return intent;
  return kindOfRequest(request).fromAccount?.(intent, contractAddress) ?? intent;
}

async function skipRuns({ locked }: UnitOfWork, findDoubt: FindDoubt): Promise<void> {
  const policy = await locked.policy();
  const due = await locked.tx
    .select()
    .from(schedules)
    .where(and(eq(schedules.agentId, locked.agent.id), lte(schedules.nextRunAt, locked.now)));
  for (const { id, cron, timeZone, nextRunAt: runAt, intent: request } of due) {
    const intent = intentOf(locked.agent, policy, request);
    const doubt = intent && runAt && findDoubt({ intent }, runAt, false);
    if (!doubt) continue;
    const lastError = failure(UNPROVEN, `This run may have been paid. ${doubt.why}`);
    await locked.tx
      .update(schedules)
      .set({ nextRunAt: nextRun(cron, timeZone, doubt.until), lastRunAt: locked.now, lastError })
      .where(eq(schedules.id, id));
    locked.record({
      event: 'schedule.skipped',
      error: lastError,
      details: { scheduleId: id, runAt: runAt.toISOString() },
    });
  }
}

interface Open {
  intent: StoredIntent;
  /** Null until the signer has answered. */
  signings: Signing[] | null;
}

function listOpen({ services, agent, restore }: Step): Promise<Open[]> {
  const answered = and(
    eq(recollections.intentId, intents.id),
    gte(recollections.answeredAt, new Date(restore.at)),
  );
  return services.db.sql
    .select({ intent: intents, signings: recollections.signings })
    .from(intents)
    .leftJoin(recollections, answered)
    .where(and(eq(intents.agentId, agent.id), inArray(intents.status, WAITING)))
    .orderBy(intents.serial);
}

/** Asks the signer what it signed for each intent that was open. True once it has said. */
export async function recallOpen(step: Step): Promise<boolean> {
  const unanswered = (await listOpen(step))
    .filter(({ intent, signings }) => signings === null && isUnreconciled(step.agent, intent))
    .map(({ intent: { id, intentHash } }) => ({ intentId: id, intentHash }));
  for (const some of inChunks(unanswered, MAX_RECALLED))
    await hint(step.services, { v: 1, kind: 'recall', intents: some });
  return unanswered.length === 0;
}

/** Why the intent must wait for a person. Null if it need not, or already does. */
function doubtAbout(
  { agent, restore }: Step,
  findDoubt: FindDoubt,
  { intent, signings }: Open,
): Failure | null {
  const { system, toTreasury } = planOf(intent.intent);
  // Doing these again moves no money.
  if ((system && toTreasury.length === 0) || isUnproven(intent)) return null;
  const wasOpen = isUnreconciled(agent, intent);
  // The signer knows a repeat when it sees one. Without its memory, whatever is like a forgotten payment may be one.
  if (restore.witnessed && !wasOpen) return null;
  const since = Math.min(intent.createdAt.getTime(), ...(signings ?? []).map(({ at }) => at));
  const doubt = findDoubt(intent, new Date(since), !restore.witnessed);
  if (doubt) return unproven(doubt.why);
  return wasOpen && intent.error?.code !== RESTORED ? MAY_BE_CANCELLED : null;
}

/** False if time ran out. */
async function eachOpen(
  step: Step,
  some: Open[],
  work: (unit: UnitOfWork, open: Open) => Promise<unknown>,
): Promise<boolean> {
  for (const batch of inChunks(some, BATCH)) {
    if (step.enough()) return false;
    await whileHeld(step, async (unit) => {
      for (const { intent: listed, signings } of batch) {
        const intent = await lockIntent(unit.locked.tx, listed.id);
        if (WAITING.includes(intent.status)) await work(unit, { intent, signings });
      }
    });
  }
  return true;
}

/** Ends each open intent of which the history has something that the signer signed. False if time ran out. */
export async function settleSigned(step: Step): Promise<boolean> {
  const signed = (await listOpen(step)).filter(({ signings }) => signings?.length);
  return eachOpen(step, signed, (unit, { intent, signings }) =>
    settleBySignings(unit, intent, signings ?? []),
  );
}

/** Leaves the rest to a person. False if time ran out. */
export async function parkOpen(step: Step): Promise<boolean> {
  const findDoubt = await readDoubts(step);
  const doubtful = (await listOpen(step)).filter((open) => doubtAbout(step, findDoubt, open));
  const isDone = await eachOpen(step, doubtful, async (unit, open) => {
    const error = doubtAbout(step, findDoubt, open);
    if (error) await endWait(unit, open.intent, 'dead_letter', { error });
  });
  // A run has an idempotency key, by which the signer knows it.
  if (isDone && !step.restore.witnessed) await whileHeld(step, (unit) => skipRuns(unit, findDoubt));
  return isDone;
}
