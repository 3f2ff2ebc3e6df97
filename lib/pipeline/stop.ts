import type { AgentIntent } from '../kinds/schema.ts';
import { planOf } from '../kinds/kinds.ts';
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
  const outlasts = intent && planOf(intent).outlasts;
  if (outlasts === 'kill_switch') return null;
  if (killSwitch) return 'kill_switch';
  if (outlasts === 'deactivation' || (outlasts === 'pause' && agent.standing !== 'deactivated')) return null;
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
