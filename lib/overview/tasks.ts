import { and, eq, gt, inArray, type SQL, sql } from 'drizzle-orm';
import { Accounts } from '../budgets/accounts.ts';
import { type Task, tasks } from '../budgets/tables.ts';
import { readChains, scopeOfTask, statusOfTask } from '../budgets/tasks.ts';
import { NOW, type Sql } from '../db/database.ts';
import { type Page, type PageRequest, selectPage } from '../db/page.ts';
import { agents } from '../db/schema/agents.ts';
import { chosenAgents, type Scope } from '../db/scope.ts';
import { readAgentScopes, readStandings, type Standing } from './room.ts';

export interface TaskFilter {
  agent?: string | undefined;
  /** Else those that have ended too. */
  active?: boolean;
  /** Only those directly under this one. */
  under?: string;
}

export function findTasks(db: Sql, scope: Scope, filter: TaskFilter, page: PageRequest): Promise<Page<Task>> {
  const { agent: agentId, active, under } = filter;
  const whose = db.select({ id: agents.id }).from(agents).where(chosenAgents(scope, { agentId }));
  const wanted: (SQL | undefined)[] = [
    inArray(tasks.agentId, whose),
    active ? and(sql`due_at is not null`, eq(tasks.status, 'active'), gt(tasks.expiresAt, NOW)) : undefined,
    under === undefined ? undefined : sql`path[cardinality(path) - 1] = ${under}`,
  ];
  return selectPage(db, tasks, and(...wanted), page);
}

export interface TaskStanding extends Standing {
  task: Task;
  status: Task['status'];
  agentName: string;
  /** It can pay no more, whatever its status. */
  agentIsDeactivated: boolean;
}

/** What a task has left is no more than its agent, its budgets and the tasks above it have. */
export async function readTaskStandings(
  db: Sql,
  ownerId: string,
  rows: Task[],
  now: Date,
): Promise<TaskStanding[]> {
  const accounts = new Accounts(db, ownerId);
  const theirs = inArray(agents.id, [...new Set(rows.map(({ agentId }) => agentId))]);
  const names = await db.select({ id: agents.id, name: agents.name }).from(agents).where(theirs);
  const ofAgents = await readAgentScopes(db, accounts, ownerId, theirs);
  const chains = await readChains(
    db,
    rows.map(({ id }) => id),
  );
  const nested = rows.map((task) => ({
    task,
    status: statusOfTask(task, now),
    agentName: names.find(({ id }) => id === task.agentId)?.name ?? '',
    agentIsDeactivated: !ofAgents.some(({ scope }) => scope.id === task.agentId),
    scope: scopeOfTask(task),
    above: [
      ...(chains.get(task.id) ?? []).slice(0, -1),
      ...ofAgents.flatMap(({ scope, above }) => (scope.id === task.agentId ? [scope, ...above] : [])),
    ],
  }));
  return readStandings(accounts, nested, now);
}
