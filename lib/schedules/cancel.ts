import { and, eq, isNotNull, type SQL } from 'drizzle-orm';
import type { LockedAgent } from '../pipeline/locked-agent.ts';
import { schedules } from './tables.ts';

export const activeOf = ({ agent }: LockedAgent): SQL | undefined =>
  and(eq(schedules.agentId, agent.id), isNotNull(schedules.nextRunAt));

/** Schedules change only under their agent's lock. */
export async function cancelSchedules(locked: LockedAgent, why: string, which: SQL): Promise<void> {
  const cancelled = await locked.tx
    .update(schedules)
    .set({ nextRunAt: null })
    .where(and(activeOf(locked), which))
    .returning({ scheduleId: schedules.id });
  for (const { scheduleId } of cancelled)
    locked.record({ event: 'schedule.cancelled', details: { scheduleId, why } });
}
