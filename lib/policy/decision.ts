import * as z from 'zod';
import { ruleOf, WINDOWS } from './windows.ts';

export const RULES = [
  'kill_switch',
  'agent_status',
  'type',
  'max_amount',
  'hourly_limit',
  'daily_limit',
  'weekly_limit',
  'monthly_limit',
  'total_limit',
  'fee_limit',
  'approval_threshold',
  'asset',
  'destination',
  'contract',
  'untrusted_source',
] as const;
export type Rule = (typeof RULES)[number];

export const SCOPES = ['agent', 'payee', 'budget', 'task'] as const;

/** What a denial adds, so that its caller can act on it. */
export const denialSchema = z
  .object({
    scope: z.enum(SCOPES).describe('Whose limit it is.'),
    scopeName: z.string().describe('The name of that payee, shared budget or task.'),
    asset: z.string(),
    remaining: z.string().describe('What is left of the limit, after what is spent and reserved.'),
    retryAt: z.iso.datetime().describe('When its window refills. Absent if waiting will not help.'),
  })
  .partial();

export const decisionSchema = z.object({
  result: z.enum(['allow', 'requires_approval', 'deny']),
  rule: z.enum(RULES).nullable(),
  policyVersion: z.int(),
  ...denialSchema.shape,
});
export type Decision = z.output<typeof decisionSchema>;

/** These name the cause without quoting the policy, which an agent may not read. Gate 2 may say more. */
export const DENIAL_MESSAGES: Record<Rule, string> = {
  kill_switch: 'The operator has stopped all payments.',
  agent_status: 'The agent is not active.',
  type: 'This agent may not use this type of intent.',
  max_amount: 'The amount is more than the policy, or the intent’s own maxAmount, allows in one payment.',
  hourly_limit: 'The amount is more than is left of the hourly limit.',
  daily_limit: 'The amount is more than is left of the daily limit.',
  weekly_limit: 'The amount is more than is left of the weekly limit.',
  monthly_limit: 'The amount is more than is left of the monthly limit.',
  total_limit: 'The amount is more than is left of the total limit.',
  fee_limit: 'The daily limit on network fees is used up. It resets at midnight UTC.',
  approval_threshold: 'The amount needs a person’s approval.',
  asset: 'The policy does not allow this asset. Its code and its issuer must both match.',
  destination: 'The policy does not allow this destination, or not with this memo.',
  contract: 'The policy does not allow this contract call, or a call that it would authorise.',
  untrusted_source:
    'The instruction does not give one of the values, or repeats a recent payment, so a person must approve.',
};

const WINDOW_RULES = new Set<Rule | null>(WINDOWS.map(ruleOf));
export const isWindowRule = (rule: Rule | null): boolean => WINDOW_RULES.has(rule);

const CIRCUMSTANTIAL = new Set<Rule | null>(['kill_switch', 'agent_status', 'fee_limit', ...WINDOW_RULES]);

/** A spent budget, a pause and the kill switch say nothing about how the agent behaves. */
export const countsTowardPause = (rule: Rule | null): boolean => !CIRCUMSTANTIAL.has(rule);
