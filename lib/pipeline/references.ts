import { Refusal } from '../core/refusal.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import { planOf } from '../kinds/kinds.ts';
import { isSamePayee, type Recipient, recipientOf } from '../policy/same-payee.ts';
import type { LockedAgent } from './locked-agent.ts';
import { readPolicy } from '../db/policies.ts';
import type { Agent } from '../db/schema/agents.ts';
import { lockSiblingsReference } from './duplicates.ts';

/** An owner pays a payee's invoice once, whichever agents it reaches. One agent is told nothing of another's intent. */
export async function assertNoSiblingPays(
  locked: LockedAgent,
  intent: AgentIntent,
  reference: string,
): Promise<void> {
  async function recipients(payer: Agent, paying: AgentIntent): Promise<Recipient[]> {
    const policy = await readPolicy(locked.tx, payer);
    return planOf(paying).legs.map((leg) => recipientOf(policy, leg));
  }
  for (const holder of await lockSiblingsReference(locked.tx, locked.agent, reference)) {
    const theirs = await recipients(holder.agent, holder.intent);
    const ours = await recipients(locked.agent, intent);
    if (!ours.some((a) => theirs.some((b) => isSamePayee(a, b)))) continue;
    const detail = 'reference: another agent of this owner has paid it to this payee, or still may.';
    throw new Refusal(409, 'duplicate_reference', detail);
  }
}
