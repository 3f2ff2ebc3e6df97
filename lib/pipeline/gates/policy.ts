import { needsSignedApproval } from '../../intent/approval.ts';
import { isHousekeeping } from '../../intent/housekeeping.ts';
import { drawsOf } from '../../intent/outflow.ts';
import type { Failure } from '../../intent/record.ts';
import type { AgentIntent } from '../../intent/schema.ts';
import { type Decision, DENIAL_MESSAGES, type Rule } from '../../policy/decision.ts';
import { evaluate, type Usage, type Verdict } from '../../policy/evaluate.ts';
import { statusOf } from '../../store/agents.ts';
import type { Books } from '../../store/books.ts';
import { FEES, release } from '../../store/budget.ts';
import type { StoredIntent } from '../../store/schema/intents.ts';
import { callFactsFor } from '../call-facts.ts';
import type { Change } from '../change.ts';
import { failure, moveIntent } from '../status.ts';
import { stopOn } from '../stop.ts';

// Gate 2. Everything here runs under the agent's lock.

export const denial = (rule: Rule | null): Failure =>
  failure('policy_denied', rule ? DENIAL_MESSAGES[rule] : 'Denied.');

async function verdictOn(
  { books, services }: Change,
  intent: AgentIntent,
  untrustedSource: boolean,
  holding: boolean,
): Promise<Verdict> {
  if (isHousekeeping(intent)) {
    const rule = stopOn(books, intent);
    return { result: rule ? 'deny' : 'allow', rule };
  }
  const { agent, killSwitch } = books;
  const usage: Record<string, Usage> = {};
  for (const [asset, stroops] of drawsOf(intent))
    usage[asset] = release(await books.budget(asset), holding ? stroops : 0n);
  return evaluate(await books.policy(), intent, {
    killSwitch,
    agentActive: statusOf(agent) === 'active',
    capabilities: agent.capabilities,
    usage,
    feesSpentToday: (await books.budget(FEES)).spentToday,
    untrustedSource,
    call: await callFactsFor(services, agent, [intent]),
  });
}

const versioned = ({ agent }: Books, verdict: Verdict): Decision => ({
  ...verdict,
  policyVersion: agent.policyVersion,
});

/** The deployment's pinned amount binds an owner whose own policy would ask nobody. */
function withPinnedAmount({ services }: Change, intent: AgentIntent, decision: Decision): Decision {
  const raised = decision.result === 'allow' && needsSignedApproval(services.config.approvers, intent);
  return raised ? { ...decision, result: 'requires_approval', rule: 'approval_threshold' } : decision;
}

export async function judge(
  change: Change,
  intent: AgentIntent,
  untrustedSource: boolean,
): Promise<Decision> {
  return withPinnedAmount(
    change,
    intent,
    versioned(change.books, await verdictOn(change, intent, untrustedSource, false)),
  );
}

export function deny(change: Change, stored: StoredIntent, rule: Rule | null): Promise<StoredIntent> {
  const decision = versioned(change.books, { result: 'deny', rule });
  return moveIntent(change, stored, 'denied', { decision, error: denial(rule) });
}

export async function judgeAgain(change: Change, stored: StoredIntent): Promise<Decision> {
  const { books } = change;
  const decision = versioned(
    books,
    await verdictOn(change, stored.intent, stored.untrustedValues !== null, true),
  );
  // Under one policy this can only be the daily threshold, reached by payments that were admitted later.
  const overtaken =
    decision.rule === 'approval_threshold' &&
    stored.decision.result === 'allow' &&
    stored.decision.policyVersion === decision.policyVersion;
  return withPinnedAmount(change, stored.intent, overtaken ? stored.decision : decision);
}
