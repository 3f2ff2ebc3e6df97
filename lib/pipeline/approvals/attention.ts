import { sql } from 'drizzle-orm';
import { planOf } from '../../kinds/kinds.ts';
import { Refusal } from '../../core/refusal.ts';
import type { AgentIntent } from '../../kinds/schema.ts';
import type { Decision } from '../../policy/decision.ts';
import { personSigns } from '../../db/agents.ts';
import type { LockedAgent } from '../locked-agent.ts';
import type { ActivityRecord } from '../../db/chain.ts';
import { addSeconds, one } from '../../db/database.ts';
import type { MessageCounts } from '../../db/schema/agents.ts';
import { intents } from '../../db/schema/intents.ts';
import { IS_SYSTEM_INTENT } from '../../db/kinds.ts';
import type { LimitView } from '../../wire/budgets.ts';

// Bounds the messages that one agent can cause a person to get. It all runs under the agent's lock, so it is exact.

/** Intents and batches that wait for an approval or for a wallet's signature. */
const MAX_WAITING = 100;
/** Of each kind of message, in the hour that the first one starts. */
const MAX_HOURLY = 200;
const HOUR_SECONDS = 3600;
/** A place comes free when a person decides, and nobody knows when that is. */
const WAITING_RETRY_SECONDS = 300;

const TOO_MANY = 'too_many_approvals';
const ASKED = 'asked';

function thisHour({ agent: { messageCounts }, now }: LockedAgent): MessageCounts {
  if (messageCounts && new Date(messageCounts.until) > now) return messageCounts;
  return { until: addSeconds(now, HOUR_SECONDS).toISOString(), counts: {} };
}

/** False, and counts nothing, once the hour has had all its messages of this kind. */
async function count(locked: LockedAgent, kind: string): Promise<boolean> {
  const { until, counts } = thisHour(locked);
  const next = (counts[kind] ?? 0) + 1;
  if (next > MAX_HOURLY) return false;
  await locked.changeAgent({ messageCounts: { until, counts: { ...counts, [kind]: next } } });
  return true;
}

/** `coming` are admitted, and will ask once they have been simulated. */
async function countOpen({ tx, agent }: LockedAgent): Promise<{ waiting: number; coming: number }> {
  const willAsk = personSigns(agent)
    ? sql`not signer_ready`
    : sql`decision ->> 'result' = 'requires_approval' and approval_id is null`;
  return one(
    await tx
      .select({
        waiting: sql`count(distinct coalesce(batch_id, id)) filter (where status <> 'queued')`.mapWith(
          Number,
        ),
        coming: sql`count(*) filter (where status = 'queued' and ${willAsk})`.mapWith(Number),
      })
      .from(intents)
      .where(
        sql`agent_id = ${agent.id} and status in ('queued', 'awaiting_approval', 'awaiting_signature') and not (${IS_SYSTEM_INTENT})`,
      ),
  );
}

function overBound(locked: LockedAgent, waiting: number, coming: number): Refusal | null {
  const { until, counts } = thisHour(locked);
  if ((counts[ASKED] ?? 0) + coming >= MAX_HOURLY) {
    const detail = `This agent may ask a person ${MAX_HOURLY} times in an hour. Send this again after ${until}.`;
    const retryAfterSeconds = Math.ceil((Date.parse(until) - locked.now.getTime()) / 1000);
    return new Refusal(429, TOO_MANY, detail, { retryAfterSeconds });
  }
  if (waiting + coming < MAX_WAITING) return null;
  const detail = `This agent has ${MAX_WAITING} intents waiting for a person. Send this again when one is decided, is cancelled or expires.`;
  return new Refusal(429, TOO_MANY, detail, { retryAfterSeconds: WAITING_RETRY_SECONDS });
}

/** For a new intent. A system intent is exempt, so that no flood of an agent's holds up its owner's withdrawal. */
export async function refusalToAdmit(
  locked: LockedAgent,
  intent: AgentIntent,
  { result }: Decision,
): Promise<Refusal | null> {
  const asks = result === 'requires_approval' || (result === 'allow' && personSigns(locked.agent));
  return asks && !planOf(intent).system ? refusalToAsk(locked) : null;
}

export async function refusalToAsk(locked: LockedAgent): Promise<Refusal | null> {
  const { waiting, coming } = await countOpen(locked);
  return overBound(locked, waiting, coming);
}

/** Counts one request to a person, or says why there may be none. Admission keeps room for an intent's first. */
export async function takeTurnToAsk(locked: LockedAgent, intent?: AgentIntent): Promise<Refusal | null> {
  if (intent && planOf(intent).system) return null;
  const refusal = overBound(locked, (await countOpen(locked)).waiting, 0);
  if (!refusal) await count(locked, ASKED);
  return refusal;
}

/** Neither money nor the automatic pause limits how many of these an agent can cause. */
function costsNothing({ event, actor, error, details }: ActivityRecord): boolean {
  if (event === 'budget.low')
    return ['task', 'payee'].includes((details?.limit as LimitView | undefined)?.scope ?? '');
  if (event === 'intent.cancelled' || event === 'batch.cancelled')
    return actor.role === 'agent' || error?.code === TOO_MANY;
  return [
    'intent.denied',
    'batch.denied',
    'instruction.failed',
    'schedule.skipped',
    'balance.low',
    'top_up.blocked',
  ].includes(event);
}

/** What befalls a batch's rows together is told once, of the batch. */
const TOLD_OF_BATCH = ['awaiting_approval', 'rejected', 'expired', 'cancelled'].map(
  (each) => `intent.${each}`,
);

/** The change's records that webhooks may be told of. The activity chain keeps them all. */
export async function recordsToTell(locked: LockedAgent): Promise<ActivityRecord[]> {
  const told: ActivityRecord[] = [];
  for (const record of locked.records) {
    if (record.details?.batchId && TOLD_OF_BATCH.includes(record.event)) continue;
    if (!costsNothing(record) || (await count(locked, record.event))) told.push(record);
  }
  return told;
}
