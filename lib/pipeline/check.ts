import { Refusal } from '../core/refusal.ts';
import type { Failure } from '../core/status.ts';
import type { Actor } from '../db/chain.ts';
import type { IntentRef } from '../db/intents.ts';
import type { Agent } from '../db/schema/agents.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import type { Decision } from '../policy/decision.ts';
import { readAdmissionFacts, referenceOf } from './admission.ts';
import { refusalToAdmit } from './approvals/attention.ts';
import { denial, judge, judgeAgain } from './gates/policy.ts';
import { prepare, validate } from './gates/validate.ts';
import type { LockedAgent } from './locked-agent.ts';
import { findDuplicate } from './pay-once.ts';
import { assertNoSiblingPays } from './references.ts';
import { type Services, SYSTEM } from './services.ts';
import { changeAgent, changeIntent, type UnitOfWork } from './unit-of-work.ts';

// What would become of an intent now. Nothing here holds, records or counts anything.

export interface Check extends Decision {
  /** For a denial, what the denied caller would be told. */
  message?: string;
  /** A denied intent is not simulated. */
  wouldFail: Failure | null;
  /** The recent payment that `payOnce` would answer with. */
  repeatOf?: string | undefined;
}

// It needs Stellar's XDR, which the api does not load until it must.
const forecast = async (services: Services, agent: Agent, intent: AgentIntent): Promise<Failure | null> =>
  (await import('./gates/forecast.ts')).forecast(services, agent, intent);

async function refusalOfReference(locked: LockedAgent, intent: AgentIntent): Promise<Refusal | null> {
  const reference = referenceOf(intent);
  if (reference === null) return null;
  const facts = await readAdmissionFacts(locked, { reference, keyId: null, idempotencyKey: null });
  if (facts.referenceHolder)
    return new Refusal(409, 'duplicate_reference', `reference: ${facts.referenceHolder} already has it.`);
  return assertNoSiblingPays(locked, intent, reference).then(
    () => null,
    (error: unknown) => (error instanceof Refusal ? error : Promise.reject(error)),
  );
}

async function checkAdmission(unit: UnitOfWork, intent: AgentIntent): Promise<Check> {
  const { locked } = unit;
  const decision = await judge(unit, intent, false);
  // No further, so that an agent cannot probe for what others pay to a payee that it may not.
  if (decision.result === 'deny')
    return { ...decision, message: (await denial(locked, intent, decision.rule)).message, wouldFail: null };
  const refused =
    (await refusalOfReference(locked, intent)) ?? (await refusalToAdmit(locked, intent, decision));
  const scope = { agentId: locked.agent.id, policy: await locked.policy(), now: locked.now };
  return {
    ...decision,
    wouldFail: refused && { code: refused.code, message: refused.message },
    repeatOf: (await findDuplicate(locked.tx, scope, intent))?.id,
  };
}

export async function checkIntent(
  services: Services,
  agentId: string,
  actor: Actor,
  input: unknown,
): Promise<Check> {
  const resolve = await prepare(services, agentId, validate(services, input));
  const { agent, intent, check } = await changeAgent(services, agentId, actor, async (unit) => {
    const resolved = await resolve(unit.locked);
    return { agent: unit.locked.agent, intent: resolved, check: await checkAdmission(unit, resolved) };
  });
  if (check.result === 'deny' || check.wouldFail) return check;
  return { ...check, wouldFail: await forecast(services, agent, intent) };
}

/** Why an intent that waits for a person would be denied, or fail, if they let it go now. */
export async function checkWaiting(services: Services, ref: IntentRef): Promise<Failure | null> {
  const waiting = await changeIntent(services, ref, SYSTEM, async (unit, stored) => {
    if (stored.status !== 'awaiting_approval' && stored.status !== 'awaiting_signature') return null;
    const { locked } = unit;
    const { result, rule } = await judgeAgain(unit, stored);
    const denied = result === 'deny' ? await denial(locked, stored.intent, rule, true) : null;
    return { agent: locked.agent, intent: stored.intent, denied };
  });
  return waiting && (waiting.denied ?? forecast(services, waiting.agent, waiting.intent));
}
