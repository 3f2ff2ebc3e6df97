import { and, eq, inArray, lte } from 'drizzle-orm';
import type { AgentIntent, IntentRequest } from '../kinds/schema.ts';
import { kindOfRequest } from '../kinds/kinds.ts';
import { resolveIntent } from '../policy/payees.ts';
import type { Policy } from '../policy/schema.ts';
import { inChunks } from '../stellar/coalesce.ts';
import { lockIntent } from '../db/intents.ts';
import type { Agent } from '../db/schema/agents.ts';
import { intents, type StoredIntent } from '../db/schema/intents.ts';
import { schedules } from '../schedules/tables.ts';
import type { UnitOfWork } from '../pipeline/unit-of-work.ts';
import { nextRun } from '../core/cron.ts';
import { failure } from '../pipeline/status.ts';
import { type FindDoubt, readDoubts } from './doubts.ts';
import { BATCH, endWait, type Step, UNPROVEN, WAITING, whileHeld } from './step.ts';

const ADVICE = 'It may have been paid. Retry it only if you know that it was not.';

const isInPlay = ({ status, error }: StoredIntent): boolean =>
  WAITING.includes(status) && error?.code !== UNPROVEN;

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

/** Makes a dead letter of each intent, and skips each scheduled run, that may have been paid. False if time ran out. */
export async function parkDoubtful(step: Step): Promise<boolean> {
  const { services, agent, enough } = step;
  const findDoubt = await readDoubts(step);
  const waiting = await services.db.sql
    .select()
    .from(intents)
    .where(and(eq(intents.agentId, agent.id), inArray(intents.status, WAITING)))
    .orderBy(intents.serial);
  const doubtful = waiting.filter(isInPlay).flatMap((intent) => {
    const doubt = findDoubt(intent, intent.createdAt, true);
    return doubt ? { id: intent.id, error: failure(UNPROVEN, `${doubt.why} ${ADVICE}`) } : [];
  });
  for (const batch of inChunks(doubtful, BATCH)) {
    if (enough()) return false;
    await whileHeld(step, async (unit) => {
      for (const { id, error } of batch) {
        const intent = await lockIntent(unit.locked.tx, id);
        if (isInPlay(intent)) await endWait(unit, intent, 'dead_letter', { error });
      }
    });
  }
  await whileHeld(step, (unit) => skipRuns(unit, findDoubt));
  return true;
}
