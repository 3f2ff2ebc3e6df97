import { Refusal } from '../core/refusal.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import { planOf } from '../kinds/kinds.ts';
import { isSamePayee, type Recipient, recipientOf } from '../policy/same-payee.ts';
import type { LockedAgent } from './locked-agent.ts';
import { readPolicy } from '../db/policies.ts';
import type { Agent } from '../db/schema/agents.ts';
import { findSiblingsReferences, lockReferences } from './duplicates.ts';

/** One agent is told nothing of another's intent. */
export const SIBLING_PAYS = 'reference: another agent of this owner has paid it to this payee, or still may.';

/** An owner pays a payee's invoice once, whichever agents it reaches. These are the ones that another has. */
export async function paidBySiblings<Sent extends { intent: AgentIntent; reference: string }>(
  { tx, agent }: LockedAgent,
  sent: Sent[],
  lock: boolean,
): Promise<Sent[]> {
  async function recipients(payer: Agent, paying: AgentIntent): Promise<Recipient[]> {
    const policy = await readPolicy(tx, payer);
    return planOf(paying).legs.map((leg) => recipientOf(policy, leg));
  }
  const byReference = new Map(sent.map((each) => [each.reference, each]));
  const references = [...byReference.keys()];
  if (references.length === 0) return [];
  if (lock) await lockReferences(tx, agent, references);
  const paid = new Set<Sent>();
  for (const holder of await findSiblingsReferences(tx, agent, references)) {
    const own = byReference.get(holder.reference);
    if (!own) continue;
    const theirs = await recipients(holder.agent, holder.intent);
    const ours = await recipients(agent, own.intent);
    if (ours.some((a) => theirs.some((b) => isSamePayee(a, b)))) paid.add(own);
  }
  return [...paid];
}

export async function assertNoSiblingPays(
  locked: LockedAgent,
  intent: AgentIntent,
  reference: string,
): Promise<void> {
  const paid = await paidBySiblings(locked, [{ intent, reference }], true);
  if (paid.length > 0) throw new Refusal(409, 'duplicate_reference', SIBLING_PAYS);
}
