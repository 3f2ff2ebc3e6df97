import * as z from 'zod';
import { MAX_LENGTH } from '../core/patterns.ts';
import { intentSchema } from '../kinds/schema.ts';
import { cronSchema, timeZoneSchema } from '../core/cron.ts';
import { failureSchema } from '../core/status.ts';
import { time } from './time.ts';

const MAX_REFERENCE = MAX_LENGTH.reference - '/2030-01-01T00:00Z'.length;

export const newScheduleSchema = z
  .strictObject({ cron: cronSchema, timeZone: timeZoneSchema.default('UTC'), intent: intentSchema })
  .refine(({ intent }) => (intent.reference?.length ?? 0) <= MAX_REFERENCE, {
    path: ['intent', 'reference'],
    error: `must be at most ${MAX_REFERENCE} characters, as each run adds its time`,
  });
export type NewSchedule = z.output<typeof newScheduleSchema>;

export const scheduleViewSchema = z.object({
  id: z.string(),
  agentId: z.string(),
  cron: z.string(),
  timeZone: z.string(),
  intent: z.record(z.string(), z.unknown()),
  status: z.enum(['active', 'cancelled']),
  createdBy: z.string(),
  nextRunAt: time.nullable(),
  lastRunAt: time.nullable(),
  lastIntentId: z.string().nullable().describe('Of the last run that made an intent.'),
  lastError: failureSchema.nullable().describe('Why the last run made no intent.'),
  createdAt: time,
});
export type ScheduleView = z.output<typeof scheduleViewSchema>;
