import { and, desc, eq, gt, notInArray, or, sql } from 'drizzle-orm';
import { keyWithin, taskIdOf } from '../budgets/tasks.ts';
import { Refusal } from '../core/refusal.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import { planOf } from '../kinds/kinds.ts';
import type { Plan } from '../kinds/plan.ts';
import { canonicalJson } from '../core/hash.ts';
import { isSamePayee, recipientOf } from '../policy/same-payee.ts';
import type { Policy } from '../policy/schema.ts';
import { addSeconds, type Sql } from '../db/database.ts';
import { findByIdempotencyKey, findIntent } from '../db/intents.ts';
import { intents, type StoredIntent, UNFINISHED } from '../db/schema/intents.ts';
import type { NewIntent } from './admit.ts';
import { TransactionPipeline } from './pipeline.ts';
import type { Services } from './services.ts';

const MEMORY_SECONDS = 24 * 3600;

interface Job extends Pick<NewIntent, 'agentId' | 'caller' | 'input' | 'idempotencyKey'> {
  /** The latest like payment, when one more is meant. */
  payAgainAfter?: string | undefined;
}

export interface Placed {
  /** Unless it is `new`, `intent` is an earlier one. */
  outcome: 'new' | 'repeat' | 'conflict';
  intent: StoredIntent;
  /** For a `conflict`: why its key or reference cannot serve. */
  detail?: string;
}

const isPaying = (intent: AgentIntent): boolean => planOf(intent).purchase !== undefined;

const toSamePayee = (policy: Policy, a: AgentIntent, b: AgentIntent): boolean =>
  planOf(a).legs.every((ours) =>
    planOf(b).legs.some((theirs) => isSamePayee(recipientOf(policy, ours), recipientOf(policy, theirs))),
  );

const forSameThing = (a: AgentIntent, b: AgentIntent): boolean =>
  canonicalJson(planOf(a).purchase) === canonicalJson(planOf(b).purchase);

/**
 * The agent's intents with these fields that are unfinished, or were confirmed or rejected after `since`,
 * newest first. Of those with one memo, payee's name and resource, only the newest. Those whose
 * idempotency key is in `exceptKeys` are passed over.
 */
async function findAlike(
  db: Sql,
  agentId: string,
  fields: NonNullable<Plan['purchase']>,
  since: Date,
  exceptKeys: string[],
  taskId?: string | null,
): Promise<StoredIntent[]> {
  const variant = sql`jsonb_build_array(intent -> 'memo', intent -> 'payee', intent -> 'resource')`;
  const rows = await db
    .selectDistinctOn([variant])
    .from(intents)
    .where(
      and(
        eq(intents.agentId, agentId),
        taskId ? eq(intents.keyId, taskId) : undefined,
        or(UNFINISHED, and(sql`status in ('confirmed', 'rejected')`, gt(intents.updatedAt, since))),
        sql`${intents.intent} @> ${JSON.stringify(fields)}::jsonb`,
        notInArray(sql`coalesce(${intents.idempotencyKey}, '')`, exceptKeys),
      ),
    )
    .orderBy(variant, desc(intents.serial));
  return rows.toSorted((a, b) => b.serial - a.serial);
}

/** The agent's latest intent that this one would repeat. A reference, and a memo that no policy pins, count for nothing. */
export async function findDuplicate(
  db: Sql,
  { agentId, policy, now, taskId }: { agentId: string; policy: Policy; now: Date; taskId?: string | null },
  intent: AgentIntent,
  exceptKeys: string[] = [],
): Promise<StoredIntent | undefined> {
  const { purchase } = planOf(intent);
  if (!purchase) return undefined;
  const alike = await findAlike(db, agentId, purchase, addSeconds(now, -MEMORY_SECONDS), exceptKeys, taskId);
  return alike.find((each) => forSameThing(intent, each.intent) && toSamePayee(policy, intent, each.intent));
}

const conflict = (intent: StoredIntent, detail: string): Placed => ({ outcome: 'conflict', intent, detail });

/** For a call whose `field` is that of the same payment, made earlier. */
const sameAs = (earlier: StoredIntent, { payAgainAfter }: Job, field: string): Placed =>
  earlier.id === payAgainAfter
    ? conflict(earlier, `This ${field} is the earlier payment’s. A further payment needs its own, or none.`)
    : { outcome: 'repeat', intent: earlier };

function underReference(policy: Policy, job: Job, intent: AgentIntent, holder: StoredIntent): Placed {
  if (!isPaying(holder.intent))
    return conflict(holder, 'This reference was used for another kind of intent.');
  if (!toSamePayee(policy, intent, holder.intent))
    return conflict(holder, 'This reference was used for another payee.');
  if (!forSameThing(intent, holder.intent))
    return conflict(holder, 'This reference was used for another amount, asset or purchase.');
  return sameAs(holder, job, 'reference');
}

/** For a caller, such as a model or a browser, that may repeat a payment under a new key or none. */
export async function payOnce(services: Services, job: Job): Promise<Placed> {
  const { agentId, caller, payAgainAfter } = job;
  const [taskId, idempotencyKey] = [taskIdOf(caller), keyWithin(caller, job.idempotencyKey ?? '')];
  let keyIsKnown = true;
  let earlier: Placed | undefined;

  const precondition: NewIntent['precondition'] = async (locked, { resolve, referenceHolder }) => {
    keyIsKnown = false;
    const intent = await resolve(locked);
    if (!isPaying(intent))
      throw new Refusal(400, 'invalid_intent', 'type: must be "payment", "x402" or "mpp"');
    const policy = await locked.policy();
    const holder = referenceHolder && (await findIntent(locked.tx, referenceHolder));
    if (holder) earlier = underReference(policy, job, intent, holder);
    else {
      const duplicate = await findDuplicate(locked.tx, { agentId, policy, now: locked.now, taskId }, intent);
      if (duplicate && duplicate.id !== payAgainAfter) earlier = { outcome: 'repeat', intent: duplicate };
    }
    if (earlier) throw new Refusal(409, 'duplicate_payment', 'This repeats an earlier payment.');
  };

  try {
    const intent = await new TransactionPipeline(services).execute({ ...job, kind: 'new', precondition });
    return keyIsKnown ? sameAs(intent, job, 'idempotency key') : { outcome: 'new', intent };
  } catch (error) {
    if (earlier) return earlier;
    const mismatch = error instanceof Refusal && error.code === 'idempotency_mismatch';
    const holder = mismatch && (await findByIdempotencyKey(services.db.sql, agentId, idempotencyKey));
    if (!holder) throw error;
    return conflict(holder, 'This idempotency key was used with other arguments.');
  }
}
