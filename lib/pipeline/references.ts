import { outflowsOf } from '../intent/outflow.ts';
import { Refusal } from '../intent/refusal.ts';
import type { AgentIntent } from '../intent/schema.ts';
import { isSamePayee, type Recipient, recipientOf } from '../policy/same-payee.ts';
import type { Books } from '../store/books.ts';
import { readPolicy } from '../store/policies.ts';
import type { Agent } from '../store/schema/agents.ts';
import { lockSiblingsReference } from '../store/twins.ts';

/** An owner pays a payee's invoice once, whichever agents it reaches. One agent is told nothing of another's intent. */
export async function assertNoSiblingPays(
  books: Books,
  intent: AgentIntent,
  reference: string,
): Promise<void> {
  async function recipients(payer: Agent, paying: AgentIntent): Promise<Recipient[]> {
    const policy = await readPolicy(books.tx, payer);
    return outflowsOf(paying).map((outflow) => recipientOf(policy, outflow));
  }
  for (const holder of await lockSiblingsReference(books.tx, books.agent, reference)) {
    const theirs = await recipients(holder.agent, holder.intent);
    const ours = await recipients(books.agent, intent);
    if (!ours.some((a) => theirs.some((b) => isSamePayee(a, b)))) continue;
    const detail = 'reference: another agent of this owner has paid it to this payee, or still may.';
    throw new Refusal(409, 'duplicate_reference', detail);
  }
}
