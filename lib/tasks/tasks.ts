import { and, eq, gt, lte, type SQL, sql } from 'drizzle-orm';
import { Accounts } from '../budgets/accounts.ts';
import { type Task, tasks } from '../budgets/tables.ts';
import { findTask, scopeOfTask, statusOfTask, TASK_PREFIX, taskIdOf } from '../budgets/tasks.ts';
import { readUsage } from '../budgets/usage.ts';
import { eachAlone } from '../core/each-alone.ts';
import { Refusal } from '../core/refusal.ts';
import { assertNotDeactivated } from '../db/agents.ts';
import { addSeconds, NOW, one, type Sql } from '../db/database.ts';
import { readDeployment } from '../db/deployment.ts';
import { insertKey } from '../db/keys.ts';
import { type Page, type PageRequest, selectPage } from '../db/page.ts';
import { intents } from '../db/schema/intents.ts';
import { apiKeys, replacedKeys } from '../db/schema/keys.ts';
import { type Caller, keyRevoked } from '../pipeline/caller.ts';
import { cancelWaiting } from '../pipeline/cancel.ts';
import type { LockedAgent } from '../pipeline/locked-agent.ts';
import { readBounds } from '../pipeline/scopes.ts';
import { type Services, SYSTEM } from '../pipeline/services.ts';
import { endTasks, openTasks, within } from '../pipeline/task-ends.ts';
import { changeAgent, type UnitOfWork } from '../pipeline/unit-of-work.ts';
import type { NewTask, TaskView } from '../wire/budgets.ts';
import { narrow } from './narrow.ts';

const MAX_DEPTH = 5;
const MAX_PER_AGENT = 1_000;
/** So that one sub-agent cannot take all of its agent's places. */
const MAX_PER_OUTERMOST = 100;
const MAX_AGENTS_PER_SWEEP = 200;

/** When the caller's secret stops working, or null for never. It is read under the lock, as it may just have. */
async function endOfKey({ tx, now }: LockedAgent, { keyId, keyHash }: Caller): Promise<Date | null> {
  if (keyId === null) return null;
  const { key, graceEndsAt } = one(
    await tx
      .select({ key: apiKeys, graceEndsAt: replacedKeys.expiresAt })
      .from(apiKeys)
      .leftJoin(replacedKeys, eq(replacedKeys.hash, keyHash ?? ''))
      .where(eq(apiKeys.id, keyId)),
  );
  const end = key.hash === (keyHash ?? key.hash) ? key.expiresAt : (graceEndsAt ?? now);
  if (key.revokedAt || (end && end <= now)) throw keyRevoked();
  return end;
}

async function assertRoom(locked: LockedAgent, above: string[]): Promise<void> {
  const live = (which?: SQL): Promise<number> =>
    locked.tx.$count(tasks, and(openTasks(locked, which), gt(tasks.expiresAt, locked.now)));
  const refusal = (detail: string): Refusal => new Refusal(409, 'too_many_tasks', detail);
  const [outermost] = above;
  if (above.length >= MAX_DEPTH) throw refusal(`Tasks nest at most ${MAX_DEPTH} deep.`);
  if ((await live()) >= MAX_PER_AGENT)
    throw refusal(`An agent may have ${MAX_PER_AGENT} active tasks. End one first.`);
  if (outermost && (await live(within(outermost))) > MAX_PER_OUTERMOST)
    throw refusal(`A task may have ${MAX_PER_OUTERMOST} active tasks under it. End one first.`);
}

export function startTask(
  services: Services,
  agentId: string,
  caller: Caller,
  asked: NewTask,
): Promise<{ task: Task; apiKey: string }> {
  return changeAgent(services, agentId, caller, async ({ locked }) => {
    const { tx, agent, now } = locked;
    assertNotDeactivated(agent);
    const keyEnds = await endOfKey(locked, caller);
    const parentId = taskIdOf(caller);
    const parent = parentId === null ? undefined : await findTask(tx, parentId);
    const payees = narrow(await readBounds(locked, parentId, false), asked);
    await assertRoom(locked, parent?.path ?? []);

    const id = services.runtime.newId(TASK_PREFIX);
    const { name, limits } = asked;
    const wanted = addSeconds(now, asked.expiresInSeconds);
    const expiresAt = keyEnds && keyEnds < wanted ? keyEnds : wanted;
    // Its maker's subject, so that nobody approves their own payment by sending it through a task.
    const holder = {
      ownerId: agent.ownerId,
      role: 'agent' as const,
      subject: caller.subject,
      agentIds: [agentId],
    };
    const { apiKey } = await insertKey(tx, { id, ...holder, expiresAt, createdAt: now });
    const rows = await tx
      .insert(tasks)
      .values({
        id,
        agentId,
        path: [...(parent?.path ?? []), id],
        makerKeyId: parent ? parent.makerKeyId : caller.keyId,
        name,
        limits,
        payees,
        status: 'active',
        expiresAt,
        dueAt: expiresAt,
        createdAt: now,
      })
      .returning();
    const details = { taskId: id, parentId, name, limits, payees, expiresAt: expiresAt.toISOString() };
    locked.record({ event: 'task.started', details });
    return { task: one(rows), apiKey };
  });
}

/** Ends those that have expired, and cancels what any that has ended has left waiting. */
async function clearEnded(unit: UnitOfWork): Promise<void> {
  const { locked } = unit;
  await endTasks(locked, lte(tasks.expiresAt, locked.now), 'It expired.');
  const due = and(eq(tasks.agentId, locked.agent.id), lte(tasks.dueAt, locked.now));
  if (locked.unconfirmed || (await locked.tx.$count(tasks, due)) === 0) return;
  const ofTasks = sql`${intents.keyId} in ${locked.tx.select({ id: tasks.id }).from(tasks).where(due)}`;
  await cancelWaiting(unit, 'The task that submitted it has ended.', ofTasks);
  await locked.tx.update(tasks).set({ dueAt: null }).where(due);
}

/** With those under it. Ending one again changes nothing. */
export const endTask = (services: Services, { id, agentId }: Task, caller: Caller): Promise<void> =>
  changeAgent(services, agentId, caller, async (unit) => {
    await endTasks(unit.locked, within(id), `The ${caller.role} ended it, or a task above it.`);
    await clearEnded(unit);
  });

export async function endTasksOfKey(unit: UnitOfWork, keyId: string): Promise<void> {
  await endTasks(unit.locked, eq(tasks.makerKeyId, keyId), 'The key that started it was revoked.');
  await clearEnded(unit);
}

export async function clearEndedTasks(services: Services): Promise<void> {
  const due = await services.db.sql
    .select({ agentId: tasks.agentId })
    .from(tasks)
    .where(lte(tasks.dueAt, NOW))
    .groupBy(tasks.agentId)
    .orderBy(sql`min(due_at)`, tasks.agentId)
    .limit(MAX_AGENTS_PER_SWEEP);
  await eachAlone(due, ({ agentId }) => changeAgent(services, agentId, SYSTEM, clearEnded));
}

/** With `under`, only that task and those under it. */
export const listTasks = (
  db: Sql,
  agentId: string,
  page: PageRequest,
  under: string | null = null,
): Promise<Page<Task>> =>
  selectPage(db, tasks, and(eq(tasks.agentId, agentId), under === null ? undefined : within(under)), page);

/** Of one owner's tasks, with what each has spent, reserved and left. */
export async function taskViews(db: Sql, ownerId: string, rows: readonly Task[]): Promise<TaskView[]> {
  const { now } = await readDeployment(db);
  const usage = await readUsage(new Accounts(db, ownerId), rows.map(scopeOfTask), now);
  return rows.map((task) => {
    const { id, agentId, path, name, limits, payees, expiresAt, endedAt, createdAt } = task;
    const status = statusOfTask(task, now);
    return {
      id,
      agentId,
      parentId: path.at(-2) ?? null,
      name,
      status,
      limits,
      payees,
      usage: usage.get(id) ?? [],
      expiresAt: expiresAt.toISOString(),
      endedAt: (status === 'expired' ? expiresAt : endedAt)?.toISOString() ?? null,
      createdAt: createdAt.toISOString(),
    };
  });
}
