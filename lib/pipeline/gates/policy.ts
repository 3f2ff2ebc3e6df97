import { needsSignedApproval } from '../../intent/approval.ts';
import { isHousekeeping } from '../../intent/housekeeping.ts';
import { drawsOf } from '../../intent/outflow.ts';
import type { Failure } from '../../intent/record.ts';
import type { AgentIntent } from '../../intent/schema.ts';
import { type Decision, DENIAL_MESSAGES, type Rule } from '../../policy/decision.ts';
import { explainOverBudget } from '../../policy/denial.ts';
import { evaluate, type Usage, type Verdict } from '../../policy/evaluate.ts';
import { type AgentStatus, statusOf } from '../../store/agents.ts';
import type { Books } from '../../store/books.ts';
import { FEES, release } from '../../store/budget.ts';
import type { Agent } from '../../store/schema/agents.ts';
import type { StoredIntent } from '../../store/schema/intents.ts';
import type { Change } from '../change.ts';
import { pauseOf } from '../pause.ts';
import { failure, moveIntent } from '../status.ts';
import { stopOn } from '../stop.ts';

// Gate 2. Everything here runs under the agent's lock.

const INACTIVE: Partial<Record<AgentStatus, string>> = {
  provisioning: 'The agent is not active yet: its key is being made.',
  unfunded: 'The agent is not active yet: its owner has not funded it.',
  deactivated: 'The agent is deactivated, which is final.',
};

/** For a rule that needs no intent to explain it. */
export function denialMessage(agent: Agent, rule: Rule): string {
  if (rule !== 'agent_status') return DENIAL_MESSAGES[rule];
  const pause = pauseOf(agent);
  if (pause) return `The agent is paused. ${pause.message} Its owner can resume it.`;
  return INACTIVE[statusOf(agent)] ?? DENIAL_MESSAGES[rule];
}

/** Leaves out the intent's own hold, if it has one. */
const usageOf = async (books: Books, asset: string, stroops: bigint, holding: boolean): Promise<Usage> =>
  release(await books.budget(asset), holding ? stroops : 0n);

async function whyOverBudget(books: Books, intent: AgentIntent, holding: boolean): Promise<string | null> {
  const policy = await books.policy();
  for (const [asset, stroops] of drawsOf(intent)) {
    const limits = policy.limits[asset];
    const why =
      limits && explainOverBudget(limits, asset, stroops, await usageOf(books, asset, stroops, holding));
    if (why) return why;
  }
  return null;
}

export async function denial(
  books: Books,
  intent: AgentIntent,
  rule: Rule | null,
  holding = false,
): Promise<Failure> {
  const overBudget = rule === 'daily_limit' || rule === 'monthly_limit';
  const why = overBudget ? await whyOverBudget(books, intent, holding) : null;
  return failure('policy_denied', why ?? (rule ? denialMessage(books.agent, rule) : 'Denied.'));
}

async function verdictOn(
  books: Books,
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
    usage[asset] = await usageOf(books, asset, stroops, holding);
  return evaluate(await books.policy(), intent, {
    killSwitch,
    agentActive: statusOf(agent) === 'active',
    capabilities: agent.capabilities,
    usage,
    feesSpentToday: (await books.budget(FEES)).spentToday,
    untrustedSource,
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
    versioned(change.books, await verdictOn(change.books, intent, untrustedSource, false)),
  );
}

export async function deny(change: Change, stored: StoredIntent, rule: Rule | null): Promise<StoredIntent> {
  const decision = versioned(change.books, { result: 'deny', rule });
  const error = await denial(change.books, stored.intent, rule, true);
  return moveIntent(change, stored, 'denied', { decision, error });
}

export async function judgeAgain(change: Change, stored: StoredIntent): Promise<Decision> {
  const { books } = change;
  const decision = versioned(
    books,
    await verdictOn(books, stored.intent, stored.untrustedValues !== null, true),
  );
  // Under one policy this can only be the daily threshold, reached by payments that were admitted later.
  const overtaken =
    decision.result === 'requires_approval' &&
    stored.decision.result === 'allow' &&
    stored.decision.policyVersion === decision.policyVersion;
  return withPinnedAmount(change, stored.intent, overtaken ? stored.decision : decision);
}
