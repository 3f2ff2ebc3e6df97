import { and, desc, eq } from 'drizzle-orm';
import * as z from 'zod';
import { failureSchema } from '../../core/status.ts';
import { notFound, Refusal } from '../../core/refusal.ts';
import {
  cancelSchedule,
  createSchedule,
  findSchedule,
  newScheduleSchema,
} from '../../schedules/schedules.ts';
import type { Services } from '../../pipeline/services.ts';
import { before, mapPage, toPage } from '../../db/page.ts';
import { type Schedule, schedules } from '../../schedules/tables.ts';
import { assertReach, canReach, type RequestContext } from '../../http/context.ts';
import { IDEMPOTENCY_KEY, idempotencyKey } from '../headers.ts';
import { pageOf, pageQuery, type Route, route } from '../route.ts';

export const scheduleViewSchema = z.object({
  id: z.string(),
  agentId: z.string(),
  cron: z.string(),
  timeZone: z.string(),
  intent: z.record(z.string(), z.unknown()),
  status: z.enum(['active', 'cancelled']),
  createdBy: z.string(),
  nextRunAt: z.iso.datetime().nullable(),
  lastRunAt: z.iso.datetime().nullable(),
  lastIntentId: z.string().nullable().describe('Of the last run that made an intent.'),
  lastError: failureSchema.nullable().describe('Why the last run made no intent.'),
  createdAt: z.iso.datetime(),
});
export type ScheduleView = z.output<typeof scheduleViewSchema>;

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
      const rows = await services.db.sql
        .select()
        .from(schedules)
        .where(and(eq(schedules.agentId, id), before(schedules.serial, query)))
        .orderBy(desc(schedules.serial))
        .limit(query.limit + 1);
      const page = toPage(rows, query, ({ serial }) => serial);
      return c.json(mapPage(page, scheduleView));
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
