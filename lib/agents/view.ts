import { pauseOf } from '../pipeline/pause.ts';
import { statusOf } from '../db/agents.ts';
import type { Agent } from '../db/schema/agents.ts';
import type { AgentView } from '../wire/agents.ts';

/** The reserve, a recovery key and a trustline, a registration and an anchor, and 2 to keep the low-balance alarm quiet. */
const XLM_TO_OPEN = '6.0000000';

export function agentView(agent: Agent): AgentView {
  const { id, ownerId, name, persona, tags, capabilities, signer } = agent;
  const status = statusOf(agent);
  return {
    id,
    ownerId,
    name,
    persona,
    tags,
    stellarAddress: agent.address,
    contractAddress: agent.contractAddress ?? undefined,
    fundedBy: agent.fundedBy ?? undefined,
    capabilities,
    signer,
    status,
    pause: pauseOf(agent),
    xlmNeeded: status === 'unfunded' && !agent.funded ? XLM_TO_OPEN : undefined,
    error: agent.provisioningError ?? undefined,
    createdAt: agent.createdAt.toISOString(),
  };
}
