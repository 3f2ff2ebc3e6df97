import { keyWithin, maySee } from '../budgets/tasks.ts';
import { hashOf } from '../core/hash.ts';
import { idempotencyMismatch, Refusal } from '../core/refusal.ts';
import type { UntrustedValue } from '../core/status.ts';
import type { Actor } from '../db/chain.ts';
import { findIntent } from '../db/intents.ts';
import type { StoredIntent } from '../db/schema/intents.ts';
import { isSystemIntent } from '../kinds/kinds.ts';
import type { AgentIntent, SystemIntent } from '../kinds/schema.ts';
import { countsTowardPause } from '../policy/decision.ts';
import { newIntent, type Origin, readAdmissionFacts, referenceOf } from './admission.ts';
import { admitAtOnce, remember } from './admit-at-once.ts';
import { refusalToAdmit } from './approvals/attention.ts';
import { countFailure } from './automatic-pause.ts';
import { type Caller, keyRevoked } from './caller.ts';
import { judge } from './gates/policy.ts';
import { prepare, validate } from './gates/validate.ts';
import type { LockedAgent } from './locked-agent.ts';
import { assertNoSiblingPays } from './references.ts';
import { reserve } from './scopes.ts';
import type { Services } from './services.ts';
import { recordIntent } from './status.ts';
import { stopwatch } from './timings.ts';
import { changeAgent, type UnitOfWork } from './unit-of-work.ts';

export interface Admission {
  /** The intent as it would be stored. */
  resolve: (locked: LockedAgent) => Promise<AgentIntent>;
  /** The id of this agent's intent that has the reference already, if the caller may see it. */
  referenceHolder: string | null;
}

export interface NewIntent {
  kind: 'new';
  agentId: string;
  caller: Caller;
  /** Unchecked: gate 1 is the judge. */
  input: unknown;
  idempotencyKey?: string | undefined;
  /** Given when a model proposed the intent and took these values from outside text. */
  untrustedValues?: UntrustedValue[] | null;
  /** Runs under the agent's lock, unless the job is a repeat. It refuses by throwing. */
  precondition?: (locked: LockedAgent, admission: Admission) => Promise<void>;
}

/** Built by Purser's own code, never read from a request. */
export interface NewSystemIntent extends Omit<NewIntent, 'kind' | 'input' | 'caller'> {
  kind: 'system';
  caller: Actor & Pick<Caller, 'keyId'>;
  intent: SystemIntent;
}

export type NewJob = NewIntent | NewSystemIntent;

async function readRepeat(
  locked: LockedAgent,
  id: string,
  requestHash: string | null,
): Promise<StoredIntent> {
  const earlier = await findIntent(locked.tx, id);
  if (earlier?.requestHash !== requestHash) throw idempotencyMismatch('intent');
  return earlier;
}

async function insertJudged(unit: UnitOfWork, intent: AgentIntent, origin: Origin): Promise<StoredIntent> {
  const { locked, services } = unit;
  const elapsed = stopwatch();
  const { decision, error, draws } = await judge(unit, { ...origin, intent }, true);
  const timings = { ...origin.timings, policy: elapsed() };
  const refusal = await refusalToAdmit(locked, intent, decision);
  if (refusal) throw refusal;
  const denied = decision.result === 'deny';
  // After the policy, so that an agent cannot probe for what others pay to a payee that it may not.
  if (origin.reference !== null && !denied) await assertNoSiblingPays(locked, intent, origin.reference);
  const stored = locked.saveIntent(newIntent(services, locked.agent, intent, decision, origin, locked.now), {
    error,
    timings,
  });
  recordIntent(locked, stored, denied ? 'intent.denied' : 'intent.admitted');
  if (!denied) await reserve(locked, stored.id, draws);
  else if (countsTowardPause(decision.rule)) await countFailure(unit, stored);
  return stored;
}

/** Gates 1 and 2 for a new intent. The agent's lock puts simultaneous requests, repeats too, in a line. */
export async function admit(
  services: Services,
  job: NewJob,
): Promise<{ intent: StoredIntent; repeated: boolean }> {
  const elapsed = stopwatch();
  const request = job.kind === 'new' ? validate(services, job.input) : job.intent;
  const { untrustedValues = null, caller } = job;
  const idempotencyKey = job.idempotencyKey === undefined ? null : keyWithin(caller, job.idempotencyKey);
  const requestHash = idempotencyKey === null ? null : hashOf('purser/request/1', request);
  const { subject: submittedBy, keyId } = caller;
  const origin = {
    submittedBy,
    keyId,
    idempotencyKey,
    requestHash,
    reference: referenceOf(request),
    untrustedValues,
    timings: { validate: elapsed() },
  };
  const plain =
    !isSystemIntent(request) &&
    !job.precondition &&
    (await admitAtOnce(services, job.agentId, caller, request, origin));
  if (plain) return { intent: plain, repeated: false };

  const resolve = isSystemIntent(request)
    ? async () => request
    : // A repeat has its answer already, so a refusal waits until the job is known not to be one.
      await prepare(services, job.agentId, request).catch((error: unknown) => () => Promise.reject(error));
  return changeAgent(services, job.agentId, caller, async (unit) => {
    const { locked } = unit;
    const facts = await readAdmissionFacts(locked, origin);
    if (facts.repeatOf)
      return { intent: await readRepeat(locked, facts.repeatOf, requestHash), repeated: true };
    if (facts.keyRevoked) throw keyRevoked();
    const holder = facts.referenceHolder;
    const intentId = holder && maySee(caller, holder) ? holder.id : undefined;
    await job.precondition?.(locked, { resolve, referenceHolder: intentId ?? null });
    if (holder) {
      const detail = 'reference: this agent already has a live or confirmed intent with it.';
      throw new Refusal(409, 'duplicate_reference', detail, { intentId });
    }
    const intent = await insertJudged(unit, await resolve(locked), origin);
    await remember(unit, origin);
    return { intent, repeated: false };
  });
}
