import { and, eq, isNotNull, lte, or } from 'drizzle-orm';
import { type Failure, isAtRest } from '../core/status.ts';
import { Refusal } from '../core/refusal.ts';
import type { LockedAgent } from '../pipeline/locked-agent.ts';
import { NOW } from '../db/database.ts';
import { isOnHold, readDeployment } from '../db/deployment.ts';
import { findByIdempotencyKey, findIntent } from '../db/intents.ts';
import { agents } from '../db/schema/agents.ts';
import { apiKeys } from '../db/schema/keys.ts';
import { type Schedule, schedules } from './tables.ts';
import { changeAgent } from '../pipeline/unit-of-work.ts';
import { nextRun } from '../core/cron.ts';
import { eachAlone } from '../core/each-alone.ts';
import { TransactionPipeline } from '../pipeline/pipeline.ts';
import { cancelSchedule, findSchedule, intentOfRun } from './schedules.ts';
import { type Services, SYSTEM } from '../pipeline/services.ts';
import { failure } from '../pipeline/status.ts';

const MAX_RUNS_PER_SWEEP = 500;

interface Run {
  schedule: Schedule;
  runAt: Date;
  /** A client's keys are printable ASCII, so none can be one with a line feed. */
  idempotencyKey: string;
}

const isStillDue = async ({ tx }: LockedAgent, { schedule, runAt }: Run): Promise<boolean> =>
  (await findSchedule(tx, schedule.id))?.nextRunAt?.getTime() === runAt.getTime();

async function assertMayRun(locked: LockedAgent, run: Run): Promise<void> {
  if (!(await isStillDue(locked, run)))
    throw new Refusal(409, 'not_due', 'It was cancelled, or has moved on.');
  const { lastIntentId } = run.schedule;
  const last = lastIntentId === null ? undefined : await findIntent(locked.tx, lastIntentId);
  // Otherwise an outage of the ledger or the signer would end in a burst of payments.
  if (last && (!isAtRest(last.status) || last.status === 'dead_letter'))
    throw new Refusal(409, 'previous_run_unfinished', `The last run’s intent is still ${last.status}.`);
}

/** The next run is counted from now, so all those that an outage missed become this one. */
async function moveOn(locked: LockedAgent, run: Run, refusal: Failure | null): Promise<void> {
  if (!(await isStillDue(locked, run))) return;
  const { id, agentId, cron, timeZone } = run.schedule;
  const intent = await findByIdempotencyKey(locked.tx, agentId, run.idempotencyKey);
  const lastError = intent ? null : refusal;
  await locked.tx
    .update(schedules)
    .set({
      nextRunAt: nextRun(cron, timeZone, locked.now),
      lastRunAt: locked.now,
      lastIntentId: intent?.id,
      lastError,
    })
    .where(eq(schedules.id, id));
  locked.record({
    event: intent ? 'schedule.ran' : 'schedule.skipped',
    intentId: intent?.id,
    error: lastError,
    details: { scheduleId: id, runAt: run.runAt.toISOString() },
  });
}

/** A sweeper that dies between the two steps leaves the run due, and the next finds its intent by the key. */
async function runOnce(services: Services, schedule: Schedule): Promise<void> {
  const { id, agentId, nextRunAt: runAt } = schedule;
  if (runAt === null) return;
  const run: Run = { schedule, runAt, idempotencyKey: `schedule\n${id}\n${runAt.toISOString()}` };
  const refusal = await new TransactionPipeline(services)
    .execute({
      kind: 'new',
      agentId,
      // Its maker is the submitter, so a schedule is no way around the ban on self-approval.
      caller: { ...schedule.createdBy, keyId: schedule.keyId },
      input: intentOfRun(schedule.intent, runAt),
      idempotencyKey: run.idempotencyKey,
      precondition: (locked) => assertMayRun(locked, run),
    })
    .then(
      () => null,
      (error: unknown) => {
        if (!(error instanceof Refusal) || error.status >= 500) throw error;
        return failure(error.code, error.message);
      },
    );
  await changeAgent(services, agentId, SYSTEM, ({ locked }) => moveOn(locked, run, refusal));
}

export async function runSchedules(services: Services): Promise<void> {
  // In a restored database, a run that is due may have been paid.
  if (isOnHold(services.config, await readDeployment(services.db.sql))) return;
  const deactivated = eq(agents.standing, 'deactivated');
  const keyExpired = lte(apiKeys.expiresAt, NOW);
  const rows = await services.db.sql
    .select({ schedule: schedules, standing: agents.standing, keyExpiresAt: apiKeys.expiresAt, now: NOW })
    .from(schedules)
    .innerJoin(agents, eq(agents.id, schedules.agentId))
    .leftJoin(apiKeys, eq(apiKeys.id, schedules.keyId))
    .where(and(isNotNull(schedules.nextRunAt), or(lte(schedules.nextRunAt, NOW), deactivated, keyExpired)))
    .orderBy(schedules.nextRunAt)
    .limit(MAX_RUNS_PER_SWEEP);
  await eachAlone(rows, ({ schedule, standing, keyExpiresAt, now }) => {
    if (standing === 'deactivated')
      return cancelSchedule(services, schedule, SYSTEM, 'The agent was deactivated.');
    if (keyExpiresAt && keyExpiresAt <= now)
      return cancelSchedule(services, schedule, SYSTEM, 'The key that made it has expired.');
    return runOnce(services, schedule);
  });
}
