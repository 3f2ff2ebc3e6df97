import { and, arrayContains, eq, gt, inArray, type SQL, sql } from 'drizzle-orm';
import { type Task, tasks } from '../budgets/tables.ts';
import { apiKeys } from '../db/schema/keys.ts';
import type { LockedAgent } from './locked-agent.ts';

/** The task, and those under it. */
export const within = (id: string): SQL => arrayContains(tasks.path, [id]);

/** Those that have not been ended, though they may have expired. */
export const openTasks = ({ agent }: LockedAgent, which?: SQL): SQL | undefined =>
  and(eq(tasks.agentId, agent.id), sql`due_at is not null`, eq(tasks.status, 'active'), which);

/** Their keys stop, and nothing more of theirs is signed. What they have left waiting is due to be cancelled. */
export async function endTasks(
  locked: LockedAgent,
  which: SQL | undefined,
  why: string,
  status: Task['status'] = 'ended',
): Promise<void> {
  const { tx, now } = locked;
  const ended = await tx
    .update(tasks)
    .set({
      status: sql`case when expires_at <= ${now.toISOString()} then 'expired' else ${status} end`,
      endedAt: sql`least(expires_at, ${now.toISOString()})`,
      dueAt: now,
    })
    .where(openTasks(locked, which))
    .returning({ id: tasks.id, status: tasks.status });
  if (ended.length === 0) return;
  const ids = ended.map(({ id }) => id);
  await tx.update(apiKeys).set({ revokedAt: now }).where(inArray(apiKeys.id, ids));
  // Raises the agent's version, so that no admission that waits for its lock still trusts their keys.
  await locked.changeAgent({});
  for (const task of ended)
    locked.record({ event: 'task.ended', details: { taskId: task.id, status: task.status, why } });
}

/** After a rotation: whoever held the old secret may have started them, so they last no longer than it does. */
export async function shortenTasks(locked: LockedAgent, makerKeyId: string, expiresAt: Date): Promise<void> {
  const shortened = await locked.tx
    .update(tasks)
    .set({ expiresAt, dueAt: expiresAt })
    .where(openTasks(locked, and(eq(tasks.makerKeyId, makerKeyId), gt(tasks.expiresAt, expiresAt))))
    .returning({ id: tasks.id });
  if (shortened.length === 0) return;
  const ids = shortened.map(({ id }) => id);
  await locked.tx.update(apiKeys).set({ expiresAt }).where(inArray(apiKeys.id, ids));
  await locked.changeAgent({});
}

/** A task that keeps failing is ended, where an agent would be paused. */
export async function countTaskFailure(locked: LockedAgent, id: string): Promise<void> {
  const [task] = await locked.tx
    .update(tasks)
    .set({ failures: sql`failures + 1` })
    .where(openTasks(locked, eq(tasks.id, id)))
    .returning({ failures: tasks.failures });
  const { haltAfterFailures } = await locked.policy();
  if (!task || haltAfterFailures === null || task.failures < haltAfterFailures) return;
  await endTasks(locked, eq(tasks.id, id), `Its failures in a row reached ${task.failures}.`, 'failed');
  await endTasks(locked, within(id), 'A task above it failed.');
}

export async function forgetTaskFailures({ tx }: LockedAgent, id: string): Promise<void> {
  await tx
    .update(tasks)
    .set({ failures: 0 })
    .where(and(eq(tasks.id, id), gt(tasks.failures, 0)));
}
