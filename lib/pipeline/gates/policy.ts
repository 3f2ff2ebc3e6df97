import { FEES, feesKeptBack } from '../../budgets/budget.ts';
import { taskIdOf } from '../../budgets/tasks.ts';
import type { Failure } from '../../core/status.ts';
import { statusOf } from '../../db/agents.ts';
import type { StoredIntent } from '../../db/schema/intents.ts';
import { needsSignedApproval } from '../../kinds/approval.ts';
import { isSystemIntent, planOf } from '../../kinds/kinds.ts';
import type { AgentIntent } from '../../kinds/schema.ts';
import type { Decision, Rule } from '../../policy/decision.ts';
import { type Explained, outrightDenial, overLimit } from '../../policy/denial.ts';
import { evaluate, type Usage } from '../../policy/evaluate.ts';
import { type Draw, drawsOf } from '../../policy/scopes.ts';
import { callFactsFor } from '../call-facts.ts';
import { denialMessage } from '../denial-message.ts';
import type { LockedAgent } from '../locked-agent.ts';
import { readBounds, reserve, weigh } from '../scopes.ts';
import { failure, moveIntent } from '../status.ts';
import { stopOn } from '../stop.ts';
import type { UnitOfWork } from '../unit-of-work.ts';

// Gate 2. Everything here runs under the agent's lock.

type Sent = Pick<StoredIntent, 'intent' | 'keyId' | 'untrustedValues'>;

interface Verdict extends Explained {
  /** What it has yet to reserve. */
  draws: Draw[];
}

/** `holder` is the intent's id, once it has reservations of its own to leave out. */
async function verdictOn(
  { locked, services }: UnitOfWork,
  sent: Sent,
  { holder, lock }: { holder?: string; lock: boolean },
): Promise<Verdict> {
  const { intent } = sent;
  if (isSystemIntent(intent)) {
    const rule = stopOn(locked, intent);
    return { ruling: { result: rule ? 'deny' : 'allow', rule }, draws: [] };
  }
  const { agent, killSwitch } = locked;
  const plan = planOf(intent);
  const usage: Record<string, Usage> = {};
  for (const [asset, stroops] of plan.draws) {
    const budget = await locked.budget(asset);
    usage[asset] = holder ? { ...budget, held: budget.held - stroops } : budget;
  }
  const call = await callFactsFor(services, agent, [intent]);
  const policy = await locked.policy();
  const taskId = taskIdOf(sent);
  const ruling = evaluate(policy, intent, {
    killSwitch,
    agentActive: statusOf(agent) === 'active',
    capabilities: agent.capabilities,
    usage,
    feesSpentToday: (await locked.budget(FEES)).spentToday + feesKeptBack(policy, taskId !== null),
    untrustedSource: sent.untrustedValues !== null,
    call,
  });
  const bounds = await readBounds(locked, taskId, lock && ruling.result !== 'deny');
  const denied = outrightDenial(ruling, bounds, plan, call);
  if (denied) return { ...denied, draws: [] };

  const pending = holder ? await locked.budgets.pending(holder) : [];
  const own = new Map(pending.map(({ accountId, amount }) => [accountId, amount]));
  const draws = drawsOf(bounds, plan.legs);
  const short = await weigh(locked, draws, own);
  if (short) return { ...overLimit(short), draws: [] };
  return {
    ruling,
    draws: ruling.result === 'deny' ? [] : draws.filter(({ accountId }) => !own.has(accountId)),
  };
}

export interface Judgement {
  decision: Decision;
  /** What a denied caller is told. */
  error: Failure | null;
}

function judgementOf({ agent }: LockedAgent, { ruling, message }: Explained): Judgement {
  const why = message ?? (ruling.rule ? denialMessage(agent, ruling.rule) : 'Denied.');
  return {
    decision: { ...ruling, policyVersion: agent.policyVersion },
    error: ruling.result === 'deny' ? failure('policy_denied', why) : null,
  };
}

/** The deployment's pinned amount binds an owner whose own policy would ask nobody. */
function withPinnedAmount({ services }: UnitOfWork, intent: AgentIntent, decision: Decision): Decision {
  const raised = decision.result === 'allow' && needsSignedApproval(services.config.approvers, intent);
  return raised ? { ...decision, result: 'requires_approval', rule: 'approval_threshold' } : decision;
}

/** For a new intent. With `lock`, its `draws` still have room when the caller reserves them. */
export async function judge(
  unit: UnitOfWork,
  sent: Sent,
  lock: boolean,
): Promise<Judgement & { draws: Draw[] }> {
  const verdict = await verdictOn(unit, sent, { lock });
  const { decision, error } = judgementOf(unit.locked, verdict);
  return { decision: withPinnedAmount(unit, sent.intent, decision), error, draws: verdict.draws };
}

/** Reserves nothing. */
export async function judgeStored(unit: UnitOfWork, stored: StoredIntent): Promise<Judgement> {
  return judgementOf(unit.locked, await verdictOn(unit, stored, { holder: stored.id, lock: false }));
}

export async function deny(unit: UnitOfWork, stored: StoredIntent, rule: Rule | null): Promise<StoredIntent> {
  const found = await judgeStored(unit, stored);
  // Gate 4 knows more of the fee than the policy does.
  const same = found.decision.result === 'deny' && found.decision.rule === rule;
  return moveIntent(
    unit,
    stored,
    'denied',
    same ? found : judgementOf(unit.locked, { ruling: { result: 'deny', rule } }),
  );
}

/** It also reserves against a scope that has come to bind the intent since it was admitted. */
export async function judgeAgain(unit: UnitOfWork, stored: StoredIntent): Promise<Decision> {
  const { locked } = unit;
  // Most have all their reservations, and so need not hold up the agents that share their budgets.
  let verdict = await verdictOn(unit, stored, { holder: stored.id, lock: false });
  if (verdict.draws.length > 0 || verdict.ruling.scope === 'budget') {
    verdict = await verdictOn(unit, stored, { holder: stored.id, lock: true });
    await reserve(locked, stored.id, verdict.draws);
  }
  const { decision } = judgementOf(locked, verdict);
  // Under one policy this can only be the daily threshold, reached by payments that were admitted later.
  const overtaken =
    decision.rule === 'approval_threshold' &&
    stored.decision.result === 'allow' &&
    stored.decision.policyVersion === decision.policyVersion;
  return withPinnedAmount(unit, stored.intent, overtaken ? stored.decision : decision);
}
