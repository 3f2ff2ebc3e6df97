import type { Failure } from '../../core/status.ts';
import { readPolicy } from '../../db/policies.ts';
import type { Agent } from '../../db/schema/agents.ts';
import type { StoredIntent } from '../../db/schema/intents.ts';
import { planOf } from '../../kinds/kinds.ts';
import { argumentsStanding } from '../../policy/call-arguments.ts';
import type { Rule } from '../../policy/decision.ts';
import { destinationStanding } from '../../policy/payees.ts';
import { callFactsFor } from '../call-facts.ts';
import type { Services } from '../services.ts';

const REASONS: Partial<Record<Rule, string>> = {
  approval_threshold: 'The amount, alone or with the day’s other payments, is large enough to need a person.',
  destination: 'This address is not one of the agent’s payees.',
  contract: 'An address among the arguments is not one that the policy knows. Funds may be sent there.',
  untrusted_source:
    'The model chose a value that the instruction does not give, or repeated a recent payment.',
};

type Judged = Pick<StoredIntent, 'intent' | 'decision' | 'untrustedValues'> &
  Partial<Pick<StoredIntent, 'status'>>;

/** A decision names only the first rule that asks for a person. This gives every one. */
export async function reasonsToAsk(services: Services, agent: Agent, judged: Judged): Promise<Failure[]> {
  const { intent, decision, untrustedValues, status } = judged;
  if (decision.result !== 'requires_approval') return [];
  const rules = new Set(decision.rule ? [decision.rule] : []);
  // A later policy says nothing about what was decided under an earlier one.
  if (status === 'awaiting_approval' || decision.policyVersion === agent.policyVersion) {
    const policy = await readPolicy(services.db.sql, agent);
    const { legs, call } = planOf(intent);
    if (legs.some((leg) => leg.maxOut > 0n && destinationStanding(policy, leg) === 'unknown'))
      rules.add('destination');
    if (call && argumentsStanding(policy, call, await callFactsFor(services, agent, [intent])) === 'unknown')
      rules.add('contract');
  }
  if (untrustedValues) rules.add('untrusted_source');
  return [...rules].map((code) => ({ code, message: REASONS[code] ?? 'The policy asks for a person.' }));
}
