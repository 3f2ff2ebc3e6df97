import { and, desc, eq, gt, inArray, sql } from 'drizzle-orm';
import { SYSTEM_TYPES } from '../kinds/schema.ts';
import type { Failure } from '../core/status.ts';
import { countsTowardPause } from '../policy/decision.ts';
import type { LockedAgent } from './locked-agent.ts';
import { activity } from '../db/schema/activity.ts';
import type { Agent } from '../db/schema/agents.ts';
import type { ActivityRecord, Actor } from '../db/chain.ts';

// Why an agent is paused. The agent reads this too, so it names roles, rules and codes, and quotes nobody.

/** This is read under the agent's lock. */
const MAX_RECORDS_SEARCHED = 2_000;
const FAILURE_EVENTS = ['intent.denied', 'batch.denied', 'intent.failed', 'instruction.failed'];

const UNRECORDED: Failure = { code: 'unknown', message: 'Its audit log says who paused it, and why.' };

export const pauseOf = ({ standing, pause }: Agent): Failure | null =>
  standing === 'paused' ? (pause ?? UNRECORDED) : null;

export const pausedBy = ({ role }: Actor): Failure => ({
  code: 'paused_by_person',
  message: `${role === 'owner' ? 'Its owner' : 'An approver'} paused it.`,
});

/** Null for a record that did not count toward the pause. */
function causeOf({ event, intent, decision, error, details }: ActivityRecord): string | null {
  if (details?.taskId || SYSTEM_TYPES.some((type) => type === intent?.type)) return null;
  const rule = decision?.rule ?? null;
  if (event === 'intent.denied' || event === 'batch.denied')
    return countsTowardPause(rule) ? `denied by the rule ${rule}` : null;
  const counted =
    event === 'intent.failed' || (event === 'instruction.failed' && error?.code === 'unusable_reply');
  return counted ? `failed with ${error?.code}` : null;
}

/** Names the agent's last `failures` failures, the commonest first. */
export async function pausedAfter({ tx, agent, records }: LockedAgent, failures: number): Promise<Failure> {
  const stored = await tx
    .select({ record: activity.record })
    .from(activity)
    .where(
      and(
        eq(activity.chain, agent.id),
        gt(activity.sequence, agent.chainLength - MAX_RECORDS_SEARCHED),
        inArray(sql`${activity.record} ->> 'event'`, FAILURE_EVENTS),
      ),
    )
    .orderBy(desc(activity.sequence));
  const newestFirst = [...records.toReversed(), ...stored.map(({ record }) => record)];
  const counts = new Map<string, number>();
  // A batch's rows count once.
  const causes = new Map(
    newestFirst.flatMap((record) => {
      const cause = causeOf(record);
      return cause ? [[record.details?.batchId ?? record.sequence, cause]] : [];
    }),
  );
  for (const cause of [...causes.values()].slice(0, failures))
    counts.set(cause, (counts.get(cause) ?? 0) + 1);
  const which = [...counts].toSorted(([, a], [, b]) => b - a).map(([cause, count]) => `${count} ${cause}`);
  const howMany = failures === 1 ? '1 failure' : `${failures} failures in a row`;
  return { code: 'repeated_failures', message: `Purser paused it after ${howMany}: ${which.join(', ')}.` };
}
