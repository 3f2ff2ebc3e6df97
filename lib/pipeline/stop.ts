import { goesToTreasury, isTombstone } from '../kinds/system.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import { findAgent, statusOf } from '../db/agents.ts';
import type { Sql } from '../db/database.ts';
import { readDeployment } from '../db/deployment.ts';
import type { Agent } from '../db/schema/agents.ts';
import type { StoredIntent } from '../db/schema/intents.ts';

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

/** Without a lock, so it only spares work: entering `signing` or `submitted` checks again under one. */
export async function agentUnlessStopped(
  db: Sql,
  { agentId, intent }: StoredIntent,
): Promise<Agent | undefined> {
  const agent = await findAgent(db, agentId);
  const { killSwitch } = await readDeployment(db);
  return agent && !stopOn({ agent, killSwitch }, intent) ? agent : undefined;
}
