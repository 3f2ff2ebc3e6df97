import { toStroops } from '../core/amount.ts';
import { type Call, everyCall } from '../kinds/calls.ts';
import { outflowsOf, totalsOf } from '../kinds/outflow.ts';
import type { ContractCallIntent, IntentType, PolicyIntent, X402Intent } from '../kinds/schema.ts';
import { argumentsStanding, type CallFacts } from './call-arguments.ts';
import type { Decision, Rule } from './decision.ts';
import { destinationStanding } from './payees.ts';
import type { Limits, Policy } from './schema.ts';

/** The least that any transaction costs, in stroops. */
const MINIMUM_FEE = 100n;

/** Stroops of one asset, leaving out the intent's own hold. */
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

export type Verdict = Omit<Decision, 'policyVersion'>;

const deny = (rule: Rule): Verdict => ({ result: 'deny', rule });

function exceededLimit(limits: Limits, amount: bigint, usage: Usage): Rule | null {
  if (amount > toStroops(limits.maxTxAmount)) return 'max_amount';
  if (usage.spentToday + usage.held + amount > toStroops(limits.dailySpendingLimit)) return 'daily_limit';
  const monthly = limits.monthlySpendingLimit;
  if (monthly && usage.spentThisMonth + usage.held + amount > toStroops(monthly)) return 'monthly_limit';
  return null;
}

function reachesThreshold(limits: Limits, amount: bigint, usage: Usage): boolean {
  if (amount >= toStroops(limits.approvalThreshold)) return true;
  const daily = limits.dailyApprovalThreshold;
  return daily !== undefined && usage.spentToday + usage.held + amount >= toStroops(daily);
}

/** A caller may hold a seller to the price and the payee that it was quoted before. */
function brokenExpectation({ amount, maxAmount, destination, payTo }: X402Intent): Rule | null {
  if (maxAmount !== undefined && toStroops(amount) > toStroops(maxAmount)) return 'max_amount';
  return payTo === undefined || payTo === destination ? null : 'destination';
}

/** A nested move of tokens has been judged as a payment. Every other call must be named. */
function allowsCalls(policy: Policy, intent: ContractCallIntent): boolean {
  const nested = everyCall(intent.authorises).filter(({ moves }) => !moves);
  return [intent, ...nested].every((call) => allowsCall(policy, call));
}

export const allowsCall = ({ allowedContracts }: Policy, call: Call): boolean =>
  allowedContracts.some(
    ({ contractId, functions }) => contractId === call.contractId && functions.includes(call.function),
  );

/** Pure. The first denial ends it; a need for approval is only noted, so it never outranks a denial. */
export function evaluate(policy: Policy, intent: PolicyIntent, facts: Facts): Verdict {
  if (facts.killSwitch) return deny('kill_switch');
  if (!facts.agentActive) return deny('agent_status');
  if (!policy.allowedTypes.includes(intent.type) || !facts.capabilities.includes(intent.type))
    return deny('type');
  const broken = intent.type === 'x402' && brokenExpectation(intent);
  if (broken) return deny(broken);

  let approvalRule: Rule | null = null;
  const outflows = outflowsOf(intent);
  const draws = totalsOf(outflows);
  for (const [asset, amount] of draws) {
    const limits = policy.limits[asset];
    if (!limits) continue;
    const usage = facts.usage[asset];
    if (!usage) throw new RangeError('The facts leave out an asset of the intent.');
    const exceeded = exceededLimit(limits, amount, usage);
    if (exceeded) return deny(exceeded);
    if (reachesThreshold(limits, amount, usage)) approvalRule = 'approval_threshold';
  }
  // An x402 seller pays the fee.
  if (intent.type !== 'x402' && facts.feesSpentToday + MINIMUM_FEE > toStroops(policy.dailyFeeLimit))
    return deny('fee_limit');

  for (const asset of intent.type === 'trustline' ? [intent.asset] : draws.keys()) {
    if (!policy.limits[asset] || !policy.allowedAssets.includes(asset)) return deny('asset');
  }

  for (const outflow of outflows) {
    // Taking an allowance back must work after its spender has been struck off.
    if (outflow.kind === 'approve' && outflow.stroops === 0n) continue;
    const standing = destinationStanding(policy, outflow);
    if (standing === 'unknown' && policy.unknownDestination === 'requires_approval')
      approvalRule ??= 'destination';
    else if (standing !== 'allowed') return deny('destination');
  }

  if (intent.type === 'contract_call') {
    const standing = argumentsStanding(policy, intent, facts.call);
    if (standing === 'blocked') return deny('destination');
    if (!allowsCalls(policy, intent)) return deny('contract');
    if (standing === 'unknown') approvalRule ??= 'contract';
  }

  if (facts.untrustedSource) approvalRule ??= 'untrusted_source';
  return { result: approvalRule ? 'requires_approval' : 'allow', rule: approvalRule };
}
