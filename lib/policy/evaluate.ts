import { toStroops } from '../core/amount.ts';
import { type Call, everyCall } from '../kinds/calls.ts';
import { planOf } from '../kinds/kinds.ts';
import type { Invoke, Plan } from '../kinds/plan.ts';
import type { IntentType, PolicyIntent } from '../kinds/schema.ts';
import { argumentsStanding, type CallFacts } from './call-arguments.ts';
import type { Decision, Rule } from './decision.ts';
import { destinationStanding, isRevocation } from './payees.ts';
import type { Limits, Policy } from './schema.ts';

/** The least that any transaction costs, in stroops. */
export const MINIMUM_FEE = 100n;

/** Stroops of one asset, leaving out the intent's own reservation. */
export interface Usage {
  spentToday: bigint;
  spentThisMonth: bigint;
  held: bigint;
}

export interface Facts {
  killSwitch: boolean;
  agentActive: boolean;
  capabilities: readonly IntentType[];
  /** For each asset that the intent draws on. */
  usage: Readonly<Record<string, Usage>>;
  feesSpentToday: bigint;
  /** A model chose a value that the caller's own words do not give. */
  untrustedSource: boolean;
  call?: CallFacts | undefined;
}

export type Ruling = Omit<Decision, 'policyVersion'>;

const deny = (rule: Rule): Ruling => ({ result: 'deny', rule });

function exceededLimit(limits: Limits, amount: bigint, usage: Usage): Rule | null {
  if (amount > toStroops(limits.maxTxAmount)) return 'max_amount';
  if (usage.spentToday + usage.held + amount > toStroops(limits.dailySpendingLimit)) return 'daily_limit';
  const monthly = limits.monthlySpendingLimit;
  if (monthly && usage.spentThisMonth + usage.held + amount > toStroops(monthly)) return 'monthly_limit';
  return null;
}

export function reachesThreshold(limits: Limits, amount: bigint, usage: Usage): boolean {
  if (amount >= toStroops(limits.approvalThreshold)) return true;
  const daily = limits.dailyApprovalThreshold;
  return daily !== undefined && usage.spentToday + usage.held + amount >= toStroops(daily);
}

/** A caller may hold a seller to the price and the payee that it was quoted before. */
function brokenQuote({ quote, legs }: Plan): Rule | null {
  const { maxAmount, payTo } = quote ?? {};
  if (maxAmount !== undefined && legs.some(({ maxOut }) => maxOut > toStroops(maxAmount)))
    return 'max_amount';
  return payTo === undefined || legs.every(({ to }) => to === payTo) ? null : 'destination';
}

/** A nested move of tokens has been judged as a payment. Every other call must be named. */
function allowsCalls(policy: Policy, root: Invoke): boolean {
  const nested = everyCall(root.authorises).filter(({ moves }) => !moves);
  return [root, ...nested].every((call) => allowsCall(policy, call));
}

export const allowsCall = ({ allowedContracts }: Policy, call: Call): boolean =>
  allowedContracts.some(
    ({ contractId, functions }) => contractId === call.contractId && functions.includes(call.function),
  );

/**
 * Pure. The first denial ends it; a need for approval is only noted, so it never outranks a denial. Of the
 * windows it knows the agent's day and month: `shortfallOf` weighs those of every scope.
 */
export function evaluate(policy: Policy, intent: PolicyIntent, facts: Facts): Ruling {
  if (facts.killSwitch) return deny('kill_switch');
  if (!facts.agentActive) return deny('agent_status');
  if (!policy.allowedTypes.includes(intent.type) || !facts.capabilities.includes(intent.type))
    return deny('type');
  const plan = planOf(intent);
  const broken = brokenQuote(plan);
  if (broken) return deny(broken);

  let approvalRule: Rule | null = null;
  for (const [asset, amount] of plan.draws) {
    const limits = policy.limits[asset];
    if (!limits) continue;
    const usage = facts.usage[asset];
    if (!usage) throw new RangeError('The facts leave out an asset of the intent.');
    const exceeded = exceededLimit(limits, amount, usage);
    if (exceeded) return deny(exceeded);
    if (reachesThreshold(limits, amount, usage)) approvalRule = 'approval_threshold';
  }
  // A seller who submits an entry pays the fee.
  if (plan.carrier.type !== 'entry' && facts.feesSpentToday + MINIMUM_FEE > toStroops(policy.dailyFeeLimit))
    return deny('fee_limit');

  for (const asset of plan.assets) {
    if (!policy.limits[asset] || !policy.allowedAssets.includes(asset)) return deny('asset');
  }

  for (const leg of plan.legs) {
    if (isRevocation(leg)) continue;
    const standing = destinationStanding(policy, leg);
    if (standing === 'unknown' && policy.unknownDestination === 'requires_approval')
      approvalRule ??= 'destination';
    else if (standing !== 'allowed') return deny('destination');
  }

  if (plan.call) {
    const standing = argumentsStanding(policy, plan.call, facts.call);
    if (standing === 'blocked') return deny('destination');
    if (!allowsCalls(policy, plan.call)) return deny('contract');
    if (standing === 'unknown') approvalRule ??= 'contract';
  }

  if (facts.untrustedSource) approvalRule ??= 'untrusted_source';
  return { result: approvalRule ? 'requires_approval' : 'allow', rule: approvalRule };
}

/** Tasks may not use the last fifth of the day's fees, so that no sub-agent can stop its agent from paying. */
export const feesKeptBack = ({ dailyFeeLimit }: Policy, isTask: boolean): bigint =>
  isTask ? toStroops(dailyFeeLimit) / 5n : 0n;

/** The most that may have been spent on fees today, while what `evaluate` allows stays allowed. */
export const feesAllowedUpTo = ({ dailyFeeLimit }: Policy): bigint => toStroops(dailyFeeLimit) - MINIMUM_FEE;
