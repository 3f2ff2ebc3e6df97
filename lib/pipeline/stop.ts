import type { AgentIntent } from '../kinds/schema.ts';
import { planOf } from '../kinds/kinds.ts';
import type { Agent } from '../db/schema/agents.ts';
import { statusOf } from '../db/agents.ts';

/** What stops the agent, or this intent of it. Nothing stops money that goes to the treasury. */
export function stopOn(
  { agent, killSwitch }: { agent: Agent; killSwitch: boolean },
  intent?: AgentIntent,
): 'kill_switch' | 'agent_status' | null {
  const outlasts = intent && planOf(intent).outlasts;
  if (outlasts === 'kill_switch') return null;
  if (killSwitch) return 'kill_switch';
  if (outlasts === 'deactivation' || (outlasts === 'pause' && agent.standing !== 'deactivated')) return null;
  return statusOf(agent) === 'active' ? null : 'agent_status';
}
