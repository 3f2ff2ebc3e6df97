import type { Task } from '../../budgets/tables.ts';
import { findTask } from '../../budgets/tasks.ts';
import { one } from '../../db/database.ts';
import { listIntents } from '../../db/lists.ts';
import { ownerIdOf, reachTask } from '../../http/context.ts';
import { findTasks, readTaskStandings, type TaskStanding } from '../../overview/tasks.ts';
import { endTask } from '../../tasks/tasks.ts';
import { cameFrom, thisList } from '../back.ts';
import { moment, relative } from '../format.ts';
import { type Content, html, words } from '../html.ts';
import { done, link, OWNER, type PageRoute, type View, type Visit } from '../page.ts';
import { backTo, badge, card, empty, facts, heading, listCard, tag } from '../parts/blocks.ts';
import { button, confirmation } from '../parts/forms.ts';
import { intentRows } from '../parts/intent.ts';
import { PAGING, readPage, type StatusFilter, statusList } from '../parts/lists.ts';
import { allMeters, meterRows } from '../parts/meters.ts';

const PAGE_SIZE = 25;
/** As many as can be active under one. */
const MAX_UNDER = 100;

const DEACTIVATED = tag('plain', 'Its agent is deactivated');

const standingsOf = ({ services, caller, now }: Visit, tasks: Task[]): Promise<TaskStanding[]> =>
  readTaskStandings(services.db.sql, ownerIdOf(caller), tasks, now);

const isOver = ({ status, agentIsDeactivated }: TaskStanding): boolean =>
  status !== 'active' || agentIsDeactivated;

function stateOf({ status, agentIsDeactivated, task }: TaskStanding, now: Date): Content {
  if (status !== 'active') return badge(status);
  return agentIsDeactivated ? DEACTIVATED : html`expires ${relative(task.expiresAt, now)}`;
}

const taskRows = async (visit: Visit, tasks: Task[], list?: string): Promise<Content> =>
  meterRows(
    (await standingsOf(visit, tasks)).map((standing) => ({
      standing,
      href: link(`/tasks/${standing.id}`, { list }),
      ended: isOver(standing),
      detail: html`${words(standing.agentName)} · ${stateOf(standing, visit.now)}`,
    })),
  );

async function results(visit: Visit, { agent, status }: StatusFilter<'active'>): Promise<Content> {
  const { data, pager } = await readPage(visit, PAGE_SIZE, (page) =>
    findTasks(visit.services.db.sql, visit.caller, { agent, active: status === 'active' }, page),
  );
  const none = empty(
    'key',
    (agent ?? status) ? 'Nothing matches' : 'No tasks yet',
    'An agent starts a task to give a sub-agent a key with a small limit and an expiry.',
  );
  return [card('Newest first', data.length > 0 ? await taskRows(visit, data, thisList(visit)) : none), pager];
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
    thisList(visit),
  );
  return {
    title: name,
    section: 'agents',
    body: [
      backTo(...cameFrom(visit, '/tasks')),
      heading(
        html`${words(name)} ${!ended && standing.agentIsDeactivated ? DEACTIVATED : badge(standing.status)}`,
        'A task. Its figures count the tasks under it.',
      ),
      html`<div class="halves">
        ${card('Spent, reserved and left', allMeters(standing, { now, ended: isOver(standing) }))}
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
  statusList(
    { path: '/tasks', roles: OWNER },
    { title: 'Tasks', lead: 'A share of an agent’s limits, lent to one job for a while.', section: 'agents' },
    ['active'],
    results,
  ),
  { method: 'GET', path: '/tasks/:id', roles: OWNER, query: [...PAGING, 'list'], handle: show },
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
