import { taskIdOf } from '../../budgets/tasks.ts';
import { one } from '../../db/database.ts';
import { assertReach, ownerIdOf, reachTask } from '../../http/context.ts';
import { endTask, listTasks, startTask, taskViews } from '../../tasks/tasks.ts';
import { newTaskSchema, startedTaskSchema, taskViewSchema } from '../../wire/budgets.ts';
import { pageOf, pageQuery } from '../../wire/pages.ts';
import { type Route, route } from '../route.ts';

export const taskRoutes: Route[] = [
  route({
    method: 'POST',
    path: '/v1/agents/:id/tasks',
    creates: true,
    summary: 'Start a task: a key for a sub-agent, with limits of its own and an expiry',
    roles: ['agent', 'owner'],
    body: { schema: newTaskSchema },
    replies: { 201: startedTaskSchema },
    async handle({ c, services, caller, id, body }) {
      await assertReach(services, caller, id);
      const { task, apiKey } = await startTask(services, id, caller, body);
      return c.json({ ...one(await taskViews(services.db.sql, ownerIdOf(caller), [task])), apiKey }, 201);
    },
  }),
  route({
    method: 'GET',
    path: '/v1/agents/:id/tasks',
    summary: 'List an agent’s tasks, with what each has spent, reserved and left',
    roles: ['agent', 'owner'],
    query: pageQuery,
    replies: { 200: pageOf(taskViewSchema) },
    async handle({ c, services, caller, id, query }) {
      await assertReach(services, caller, id);
      const { data, nextCursor } = await listTasks(services.db.sql, id, query, taskIdOf(caller));
      return c.json({ data: await taskViews(services.db.sql, ownerIdOf(caller), data), nextCursor });
    },
  }),
  route({
    method: 'GET',
    path: '/v1/tasks/:id',
    summary: 'Read a task',
    roles: ['agent', 'owner'],
    replies: { 200: taskViewSchema },
    async handle({ c, services, caller, id }) {
      const task = await reachTask(services, caller, id);
      return c.json(one(await taskViews(services.db.sql, ownerIdOf(caller), [task])));
    },
  }),
  route({
    method: 'DELETE',
    path: '/v1/tasks/:id',
    summary: 'End a task and those under it, and cancel their waiting intents',
    roles: ['agent', 'owner'],
    replies: { 204: null },
    async handle({ c, services, caller, id }) {
      await endTask(services, await reachTask(services, caller, id), caller);
      return c.body(null, 204);
    },
  }),
];
