import { eq, sql } from 'drizzle-orm';
import { NOW, param, prepared, type Sql } from '../db/database.ts';
import type { TaskScope } from '../policy/scopes.ts';
import { type Task, tasks } from './tables.ts';

// A task's key is a key of its agent's with the task's id, so all that knows a key knows the task.

export const TASK_PREFIX = 'tsk';

interface Keyed {
  keyId: string | null;
}

/** Of a caller, or of an intent. */
export const taskIdOf = ({ keyId }: Keyed): string | null =>
  keyId?.startsWith(`${TASK_PREFIX}_`) ? keyId : null;

/** A task sees only its own intents. Any other caller sees all of its agents'. */
export const maySee = (caller: Keyed, intent: Keyed): boolean =>
  taskIdOf(caller) === null || intent.keyId === caller.keyId;

/** Each task has idempotency keys of its own. No caller's key holds a line break. */
export const keyWithin = (caller: Keyed, idempotencyKey: string): string =>
  taskIdOf(caller) === null ? idempotencyKey : `task\n${caller.keyId}\n${idempotencyKey}`;

export const IS_TASK_KEY = sql.raw(`starts_with(api_keys.id, '${TASK_PREFIX}_')`);

/** Of a row of `api_keys`: what it sent may no longer be signed. Only a task's work ends with its expiry. */
export const KEY_ENDED = sql`(api_keys.revoked_at is not null or (${IS_TASK_KEY} and api_keys.expires_at <= ${NOW}))`;

/** One whose time is up has expired, though no sweep has ended it yet. */
export const statusOfTask = ({ status, expiresAt }: Task, now: Date): Task['status'] =>
  status === 'active' && expiresAt <= now ? 'expired' : status;

export const scopeOfTask = ({ id, name, limits, payees }: Task): TaskScope => ({
  id,
  type: 'task',
  name,
  limits,
  payees,
});

const selectChains = prepared('task_chains', (db) =>
  db
    .select()
    .from(tasks)
    .where(
      sql`id = any(array(select unnest(path) from tasks as own
        where own.id = any(array(select json_array_elements_text(${param('ids')}::text::json)))))`,
    ),
);

/** For each of these tasks: itself and those above it, the outermost first. */
export async function readChains(db: Sql, ids: readonly string[]): Promise<Map<string, TaskScope[]>> {
  const rows = ids.length === 0 ? [] : await selectChains(db).execute({ ids: JSON.stringify(ids) });
  const scopes = new Map(rows.map((row) => [row.id, scopeOfTask(row)]));
  return new Map(rows.map(({ id, path }) => [id, path.flatMap((each) => scopes.get(each) ?? [])]));
}

export async function findTask(db: Sql, id: string): Promise<Task | undefined> {
  return (await db.select().from(tasks).where(eq(tasks.id, id)))[0];
}

/** The issued key behind this one: for a task's, the one that started it. */
export async function issuedKeyOf(db: Sql, keyed: Keyed): Promise<string | null> {
  const taskId = taskIdOf(keyed);
  return taskId === null ? keyed.keyId : ((await findTask(db, taskId))?.makerKeyId ?? null);
}
