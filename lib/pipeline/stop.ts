import { statusOf } from '../db/agents.ts';
import type { Agent } from '../db/schema/agents.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import { goesToTreasury, isTombstone } from '../kinds/system.ts';

/** What stops the agent, or this intent of it. Nothing stops money that goes to the treasury. */
export function stopOn(
  { agent, killSwitch }: { agent: Agent; killSwitch: boolean },
  intent?: AgentIntent,
): 'kill_switch' | 'agent_status' | null {
  if (intent && goesToTreasury(intent)) return null;
  if (killSwitch) return 'kill_switch';
  // A stopped agent's account still holds funds, and its contracts still age.
  if (intent && (isTombstone(intent) || intent.type === 'recovery_signer')) return null;
  if (intent?.type === 'upkeep' && agent.standing !== 'deactivated') return null;
  return statusOf(agent) === 'active' ? null : 'agent_status';
}
