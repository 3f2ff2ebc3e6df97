import * as z from 'zod';
import type { Task } from '../../budgets/tables.ts';
import { findTask } from '../../budgets/tasks.ts';
import { one } from '../../db/database.ts';
import { listIntents } from '../../db/lists.ts';
import { ownerIdOf, reachTask } from '../../http/context.ts';
import { findTasks, readTaskStandings, type TaskStanding } from '../../overview/tasks.ts';
import { endTask } from '../../tasks/tasks.ts';
import { moment, relative } from '../format.ts';
import { type Content, html, words } from '../html.ts';
import { done, OWNER, type PageRoute, type View, type Visit } from '../page.ts';
import { backTo, badge, card, empty, facts, heading, listCard } from '../parts/blocks.ts';
import { button, confirmation, select } from '../parts/forms.ts';
import { intentRows } from '../parts/intent.ts';
import { agentFilter, filterBar, filterSchema, PAGING, readFilter, readPage } from '../parts/lists.ts';
import { allMeters, meterRows } from '../parts/meters.ts';

const PAGE_SIZE = 25;
/** As many as can be active under one. */
const MAX_UNDER = 100;

const standingsOf = ({ services, caller, now }: Visit, tasks: Task[]): Promise<TaskStanding[]> =>
  readTaskStandings(services.db.sql, ownerIdOf(caller), tasks, now);

const taskRows = async (visit: Visit, tasks: Task[]): Promise<Content> =>
  meterRows(
    (await standingsOf(visit, tasks)).map((standing) => {
      const { id, status, agentName, task } = standing;
      const ended = status !== 'active';
      const state = ended ? badge(status) : html`expires ${relative(task.expiresAt, visit.now)}`;
      return { standing, href: `/tasks/${id}`, ended, detail: html`${words(agentName)} · ${state}` };
    }),
  );

const schema = filterSchema.pick({ agent: true }).extend({ status: z.enum(['active']).optional() });

async function results(visit: Visit): Promise<Content> {
  const { agent, status } = await readFilter(visit, schema);
  const { data, pager } = await readPage(visit, PAGE_SIZE, (page) =>
    findTasks(visit.services.db.sql, visit.caller, { agent, active: status === 'active' }, page),
  );
  const none = empty(
    'key',
    (agent ?? status) ? 'Nothing matches' : 'No tasks yet',
    'An agent starts a task to give a sub-agent a key with a small limit and an expiry.',
  );
  return [card('Newest first', data.length > 0 ? await taskRows(visit, data) : none), pager];
}

async function list(visit: Visit): Promise<View> {
  const found = await visit.faults.catching(() => results(visit));
  const statuses = [['', 'All'] as const, ['active', 'Active'] as const];
  return {
    title: 'Tasks',
    section: 'agents',
    body: [
      heading('Tasks', 'A share of an agent’s limits, lent to one job for a while.'),
      filterBar(visit, [
        await agentFilter(visit),
        select({ name: 'status', label: 'Status' }, statuses, visit),
      ]),
      found,
    ],
  };
}

async function show(visit: Visit): Promise<View> {
  const { services, caller, id, now } = visit;
  const { sql } = services.db;
  const task = await reachTask(services, caller, id);
  const { agentId, name, path, createdAt, expiresAt, endedAt } = task;
  const standing = one(await standingsOf(visit, [task]));
  const ended = standing.status !== 'active';
  const parent = await findTask(sql, path.at(-2) ?? '');
  const under = await findTasks(sql, caller, { agent: agentId, under: id }, { limit: MAX_UNDER });
  const { data, pager } = await readPage(visit, PAGE_SIZE, (page) =>
    listIntents(sql, { agentId, keyId: id }, page),
  );
  const about = facts([
    ['Agent', html`<a href="/agents/${agentId}">${words(standing.agentName)}</a>`],
    ['Under', parent && html`<a href="/tasks/${parent.id}">${words(parent.name)}</a>`],
    ['Started', moment(createdAt)],
    [ended ? 'Ended' : 'Expires', moment(ended && endedAt && endedAt < expiresAt ? endedAt : expiresAt)],
    ['Id', html`<code>${id}</code>`],
  ]);
  const end = confirmation(
    visit,
    { summary: 'End it…', action: `/tasks/${id}/end` },
    html`<p>
      Its key stops working, with those of the tasks under it, and their waiting payments are cancelled.
    </p>`,
    button('Yes, end it', 'danger'),
  );
  const requests = await intentRows(
    sql,
    data.map((stored) => ({ stored })),
  );
  return {
    title: name,
    section: 'agents',
    body: [
      backTo('/tasks', 'Tasks'),
      heading(
        html`${words(name)} ${badge(standing.status)}`,
        'A task. Its figures count the tasks under it.',
      ),
      html`<div class="halves">
        ${card('Spent, reserved and left', allMeters(standing, { now, ended }))}
        ${card('Task', html`<div class="stack">${about}${!ended && end}</div>`)}
      </div>`,
      under.data.length > 0 &&
        card(
          under.nextCursor ? `The newest ${MAX_UNDER} tasks under it` : 'Tasks under it',
          await taskRows(visit, under.data),
        ),
      listCard('Its requests', requests, html`<p class="muted">It has asked for nothing.</p>`),
      pager,
    ],
  };
}

export const taskPages: PageRoute[] = [
  {
    method: 'GET',
    path: '/tasks',
    roles: OWNER,
    query: [...Object.keys(schema.shape), ...PAGING],
    handle: list,
  },
  { method: 'GET', path: '/tasks/:id', roles: OWNER, query: PAGING, handle: show },
  {
    method: 'POST',
    path: '/tasks/:id/end',
    roles: OWNER,
    page: '/tasks/:id',
    async handle(visit) {
      const { services, caller, id } = visit;
      await endTask(services, await reachTask(services, caller, id), caller);
      return done(visit, 'task_ended');
    },
  },
];
