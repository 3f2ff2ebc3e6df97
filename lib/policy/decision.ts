import * as z from 'zod';

export const RULES = [
  'kill_switch',
  'agent_status',
  'type',
  'max_amount',
  'daily_limit',
  'monthly_limit',
  'fee_limit',
  'approval_threshold',
  'asset',
  'destination',
  'contract',
  'untrusted_source',
] as const;
export type Rule = (typeof RULES)[number];

export const decisionSchema = z.object({
  result: z.enum(['allow', 'requires_approval', 'deny']),
  rule: z.enum(RULES).nullable(),
  policyVersion: z.int(),
});
export type Decision = z.output<typeof decisionSchema>;

/** These name the cause without quoting the policy, which an agent may not read. Gate 2 may say more. */
export const DENIAL_MESSAGES: Record<Rule, string> = {
  kill_switch: 'The operator has stopped all payments.',
  agent_status: 'The agent is not active.',
  type: 'This agent may not use this type of intent.',
  max_amount: 'The amount is more than the policy, or the intent’s own maxAmount, allows in one payment.',
  daily_limit: 'The amount is more than is left of the daily limit, after what is spent and reserved.',
  monthly_limit: 'The amount is more than is left of the monthly limit, after what is spent and reserved.',
  fee_limit: 'The daily limit on network fees is used up. It resets at midnight UTC.',
  approval_threshold: 'The amount needs a person’s approval.',
  asset: 'The policy does not allow this asset. Its code and its issuer must both match.',
  destination: 'The policy does not allow this destination, or not with this memo.',
  contract: 'The policy does not allow this contract call, or a call that it would authorise.',
  untrusted_source:
    'The instruction does not give one of the values, or repeats a recent payment, so a person must approve.',
};

const CIRCUMSTANTIAL: ReadonlySet<Rule | null> = new Set<Rule>([
  'kill_switch',
  'agent_status',
  'daily_limit',
  'monthly_limit',
  'fee_limit',
]);

/** A spent budget, a pause and the kill switch say nothing about how the agent behaves. */
export const countsTowardPause = (rule: Rule | null): boolean => !CIRCUMSTANTIAL.has(rule);
