import { notFound, Refusal } from '../../core/refusal.ts';
import { cancelSchedule, createSchedule, findSchedule, listSchedules } from '../../schedules/schedules.ts';
import type { Services } from '../../pipeline/services.ts';
import { mapPage } from '../../db/page.ts';
import type { Schedule } from '../../schedules/tables.ts';
import { assertReach, canReach, type RequestContext } from '../../http/context.ts';
import { IDEMPOTENCY_KEY, idempotencyKey } from '../headers.ts';
import { type Route, route } from '../route.ts';
import { pageOf, pageQuery } from '../../wire/pages.ts';
import { newScheduleSchema, type ScheduleView, scheduleViewSchema } from '../../wire/schedules.ts';

function scheduleView(schedule: Schedule): ScheduleView {
  const { id, agentId, cron, timeZone, intent, lastIntentId, lastError } = schedule;
  return {
    id,
    agentId,
    cron,
    timeZone,
    intent,
    status: schedule.nextRunAt ? 'active' : 'cancelled',
    createdBy: schedule.createdBy.subject,
    nextRunAt: schedule.nextRunAt?.toISOString() ?? null,
    lastRunAt: schedule.lastRunAt?.toISOString() ?? null,
    lastIntentId,
    lastError,
    createdAt: schedule.createdAt.toISOString(),
  };
}

async function reachSchedule(services: Services, caller: RequestContext, id: string): Promise<Schedule> {
  const schedule = await findSchedule(services.db.sql, id);
  if (!schedule || !(await canReach(services, caller, schedule.agentId))) throw notFound('schedule');
  return schedule;
}

export const scheduleRoutes: Route[] = [
  route({
    method: 'POST',
    path: '/v1/agents/:id/schedules',
    summary: 'Set a recurring intent',
    roles: ['agent', 'owner'],
    body: { schema: newScheduleSchema },
    headers: IDEMPOTENCY_KEY,
    replies: { 201: scheduleViewSchema },
    async handle({ c, services, caller, id, body }) {
      await assertReach(services, caller, id);
      return c.json(scheduleView(await createSchedule(services, id, caller, body, idempotencyKey(c))), 201);
    },
  }),
  route({
    method: 'GET',
    path: '/v1/agents/:id/schedules',
    summary: 'List an agent’s schedules',
    roles: ['agent', 'owner'],
    query: pageQuery,
    replies: { 200: pageOf(scheduleViewSchema) },
    async handle({ c, services, caller, id, query }) {
      await assertReach(services, caller, id);
      return c.json(mapPage(await listSchedules(services.db.sql, id, query), scheduleView));
    },
  }),
  route({
    method: 'GET',
    path: '/v1/schedules/:id',
    summary: 'Read a schedule',
    roles: ['agent', 'owner'],
    replies: { 200: scheduleViewSchema },
    async handle({ c, services, caller, id }) {
      return c.json(scheduleView(await reachSchedule(services, caller, id)));
    },
  }),
  route({
    method: 'DELETE',
    path: '/v1/schedules/:id',
    summary: 'Cancel a schedule. Intents that it has already made go on.',
    roles: ['agent', 'owner'],
    replies: { 204: null },
    async handle({ c, services, caller, id }) {
      const schedule = await reachSchedule(services, caller, id);
      if (caller.role === 'agent' && schedule.createdBy.role === 'owner')
        throw new Refusal(403, 'forbidden', 'Only the owner can cancel a schedule that the owner set.');
      await cancelSchedule(services, schedule, caller);
      return c.body(null, 204);
    },
  }),
];
