import { FEES } from '../../budgets/budget.ts';
import type { Failure } from '../../core/status.ts';
import { statusOf } from '../../db/agents.ts';
import type { StoredIntent } from '../../db/schema/intents.ts';
import { needsSignedApproval } from '../../kinds/approval.ts';
import { isSystemIntent, planOf } from '../../kinds/kinds.ts';
import type { AgentIntent } from '../../kinds/schema.ts';
import type { Decision, Rule } from '../../policy/decision.ts';
import { explainOverBudget } from '../../policy/denial.ts';
import { evaluate, type Ruling, type Usage } from '../../policy/evaluate.ts';
import { callFactsFor } from '../call-facts.ts';
import { denialMessage } from '../denial-message.ts';
import type { LockedAgent } from '../locked-agent.ts';
import { failure, moveIntent } from '../status.ts';
import { stopOn } from '../stop.ts';
import type { UnitOfWork } from '../unit-of-work.ts';

// Gate 2. Everything here runs under the agent's lock.

/** Leaves out the intent's own reservation, if it has one. */
const usageOf = async (
  locked: LockedAgent,
  asset: string,
  stroops: bigint,
  holding: boolean,
): Promise<Usage> => {
  const budget = await locked.budget(asset);
  return holding ? { ...budget, held: budget.held - stroops } : budget;
};

async function whyOverBudget(
  locked: LockedAgent,
  intent: AgentIntent,
  holding: boolean,
): Promise<string | null> {
  const policy = await locked.policy();
  for (const [asset, stroops] of planOf(intent).draws) {
    const limits = policy.limits[asset];
    const why =
      limits && explainOverBudget(limits, asset, stroops, await usageOf(locked, asset, stroops, holding));
    if (why) return why;
  }
  return null;
}

export async function denial(
  locked: LockedAgent,
  intent: AgentIntent,
  rule: Rule | null,
  holding = false,
): Promise<Failure> {
  const overBudget = rule === 'daily_limit' || rule === 'monthly_limit';
  const why = overBudget ? await whyOverBudget(locked, intent, holding) : null;
  return failure('policy_denied', why ?? (rule ? denialMessage(locked.agent, rule) : 'Denied.'));
}

async function verdictOn(
  { locked, services }: UnitOfWork,
  intent: AgentIntent,
  untrustedSource: boolean,
  holding: boolean,
): Promise<Ruling> {
  if (isSystemIntent(intent)) {
    const rule = stopOn(locked, intent);
    return { result: rule ? 'deny' : 'allow', rule };
  }
  const { agent, killSwitch } = locked;
  const usage: Record<string, Usage> = {};
  for (const [asset, stroops] of planOf(intent).draws)
    usage[asset] = await usageOf(locked, asset, stroops, holding);
  return evaluate(await locked.policy(), intent, {
    killSwitch,
    agentActive: statusOf(agent) === 'active',
    capabilities: agent.capabilities,
    usage,
    feesSpentToday: (await locked.budget(FEES)).spentToday,
    untrustedSource,
    call: await callFactsFor(services, agent, [intent]),
  });
}

const versioned = ({ agent }: LockedAgent, verdict: Ruling): Decision => ({
  ...verdict,
  policyVersion: agent.policyVersion,
});

/** The deployment's pinned amount binds an owner whose own policy would ask nobody. */
function withPinnedAmount({ services }: UnitOfWork, intent: AgentIntent, decision: Decision): Decision {
  const raised = decision.result === 'allow' && needsSignedApproval(services.config.approvers, intent);
  return raised ? { ...decision, result: 'requires_approval', rule: 'approval_threshold' } : decision;
}

export async function judge(
  unit: UnitOfWork,
  intent: AgentIntent,
  untrustedSource: boolean,
): Promise<Decision> {
  return withPinnedAmount(
    unit,
    intent,
    versioned(unit.locked, await verdictOn(unit, intent, untrustedSource, false)),
  );
}

export async function deny(unit: UnitOfWork, stored: StoredIntent, rule: Rule | null): Promise<StoredIntent> {
  const decision = versioned(unit.locked, { result: 'deny', rule });
  const error = await denial(unit.locked, stored.intent, rule, true);
  return moveIntent(unit, stored, 'denied', { decision, error });
}

export async function judgeAgain(unit: UnitOfWork, stored: StoredIntent): Promise<Decision> {
  const { locked } = unit;
  const decision = versioned(
    locked,
    await verdictOn(unit, stored.intent, stored.untrustedValues !== null, true),
  );
  // Under one policy this can only be the daily threshold, reached by payments that were admitted later.
  const overtaken =
    decision.rule === 'approval_threshold' &&
    stored.decision.result === 'allow' &&
    stored.decision.policyVersion === decision.policyVersion;
  return withPinnedAmount(unit, stored.intent, overtaken ? stored.decision : decision);
}
