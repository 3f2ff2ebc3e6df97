import { and, eq, ne, sql } from 'drizzle-orm';
import { anyOf } from '../budgets/accounts.ts';
import { Refusal } from '../core/refusal.ts';
import type { Sql } from '../db/database.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import { planOf } from '../kinds/kinds.ts';
import { isSamePayee, type Recipient, recipientOf } from '../policy/same-payee.ts';
import type { LockedAgent } from './locked-agent.ts';
import { readPolicy } from '../db/policies.ts';
import { type Agent, agents } from '../db/schema/agents.ts';
import { intents, REFERENCE_TAKEN } from '../db/schema/intents.ts';

/** One agent is told nothing of another's intent. */
export const SIBLING_PAYS = 'reference: another agent of this owner has paid it to this payee, or still may.';

/**
 * Locks these references for all of the owner's agents, until the transaction ends. Postgres has room for few
 * locks, so several take the owner's whole. Take the agent's lock first.
 */
async function lockReferences(tx: Sql, { ownerId }: Agent, references: string[]): Promise<void> {
  const whole = sql`hashtext('all references'), hashtext(${ownerId})`;
  const single = sql`hashtext('references'), hashtext(${`${ownerId}\n${references[0]}`})`;
  // A statement of its own, so that the next one sees what the lock's last holder committed.
  await tx.execute(
    references.length > 1
      ? sql`select pg_advisory_xact_lock(${whole})`
      : sql`select pg_advisory_xact_lock_shared(${whole}), pg_advisory_xact_lock(${single})`,
  );
}

/** The intents by which the owner's other agents hold these references. */
function findSiblingsReferences(
  tx: Sql,
  { id, ownerId }: Agent,
  references: string[],
): Promise<{ agent: Agent; intent: AgentIntent; reference: string }[]> {
  const wanted = sql`reference = ${anyOf(sql`${JSON.stringify(references)}`)}`;
  return tx
    .select({ agent: agents, intent: intents.intent, reference: sql<string>`reference` })
    .from(intents)
    .innerJoin(agents, eq(agents.id, intents.agentId))
    .where(and(wanted, REFERENCE_TAKEN, eq(agents.ownerId, ownerId), ne(agents.id, id)));
}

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
