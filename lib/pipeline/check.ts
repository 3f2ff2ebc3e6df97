import type { Failure } from '../core/status.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import type { Decision } from '../policy/decision.ts';
import type { IntentRef } from '../db/intents.ts';
import type { Agent } from '../db/schema/agents.ts';
import type { Actor } from '../db/chain.ts';
import { changeAgent, changeIntent } from './unit-of-work.ts';
import { denial, judge, judgeAgain } from './gates/policy.ts';
import { prepare, validate } from './gates/validate.ts';
import { refusalToAdmit } from './approvals/attention.ts';
import { type Services, SYSTEM } from './services.ts';

// What would become of an intent now. Nothing here holds, records or counts anything.

export interface Check extends Decision {
  /** For a denial, what the denied caller would be told. */
  message?: string;
  /** A denied intent is not simulated. */
  wouldFail: Failure | null;
}

// It needs Stellar's XDR, which the api does not load until it must.
const forecast = async (services: Services, agent: Agent, intent: AgentIntent): Promise<Failure | null> =>
  (await import('./gates/forecast.ts')).forecast(services, agent, intent);

export async function checkIntent(
  services: Services,
  agentId: string,
  actor: Actor,
  input: unknown,
): Promise<Check> {
  const resolve = await prepare(services, agentId, validate(input));
  const { agent, intent, decision, denied, refused } = await changeAgent(
    services,
    agentId,
    actor,
    async (unit) => {
      const { locked } = unit;
      const resolved = await resolve(locked);
      const judged = await judge(unit, resolved, false);
      return {
        agent: locked.agent,
        intent: resolved,
        decision: judged,
        denied: judged.result === 'deny' && (await denial(locked, resolved, judged.rule)),
        refused: await refusalToAdmit(locked, resolved, judged),
      };
    },
  );
  if (denied) return { ...decision, message: denied.message, wouldFail: null };
  if (refused) return { ...decision, wouldFail: { code: refused.code, message: refused.message } };
  return { ...decision, wouldFail: await forecast(services, agent, intent) };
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
