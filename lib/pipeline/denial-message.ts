import { DENIAL_MESSAGES, type Rule } from '../policy/decision.ts';
import { statusOf } from '../db/agents.ts';
import type { Agent } from '../db/schema/agents.ts';
import type { AgentStatus } from '../wire/agents.ts';
import { pauseOf } from './pause.ts';

const INACTIVE: Partial<Record<AgentStatus, string>> = {
  provisioning: 'The agent is not active yet: its key or its account is being made.',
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
