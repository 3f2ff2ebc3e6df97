import { and, eq, inArray } from 'drizzle-orm';
import { Refusal } from '../core/refusal.ts';
import { addressOf } from '../db/agents.ts';
import { one } from '../db/database.ts';
import { agents } from '../db/schema/agents.ts';
import { type Attempt, attempts } from '../db/schema/attempts.ts';
import { intents, lanes } from '../db/schema/intents.ts';
import type { LockedAgent } from './locked-agent.ts';

// Anyone can name a wallet's address, so naming it takes nothing. Until the account signs for an agent, that agent
// has no lane, and to everyone else its envelope is like any transaction that the wallet may send by itself.

/** Only the owner's own agents are looked at: what other owners have is not this one's to learn. */
export async function claimAddress(locked: LockedAgent, address: string): Promise<void> {
  const own = and(eq(agents.ownerId, locked.agent.ownerId), eq(agents.address, address));
  if ((await locked.tx.$count(agents, and(own, eq(agents.addressUnproved, false)))) > 0)
    throw new Refusal(409, 'address_taken', 'stellarAddress: already belongs to another agent of yours.');
  await locked.changeAgent({ address, addressUnproved: true });
  locked.record({ event: 'agent.address_set', details: { address } });
}

/** Whether an intent may go on to its envelope. With no lane to queue for, an agent's intents go one at a time. */
export async function takeTurn({ tx, agent }: LockedAgent): Promise<boolean> {
  if (!agent.addressUnproved) return true;
  const asked = and(eq(intents.agentId, agent.id), eq(intents.signerReady, true));
  // A dead letter that is retried must ask for its turn again.
  await tx
    .update(intents)
    .set({ signerReady: false })
    .where(and(asked, eq(intents.status, 'dead_letter')));
  const underWay = inArray(intents.status, ['queued', 'signing', 'submitted']);
  return (await tx.$count(intents, and(asked, underWay))) === 0;
}

/**
 * Two agents that name one account could build the same bytes, and only the first to store their hash could pay.
 * So a claim's envelope begins at a second of its own, between `earliest` and `latest`.
 */
export const ownMinTime = (intentHash: string, earliest: number, latest: number): number =>
  earliest + 1 + (parseInt(intentHash.slice(0, 8), 16) % Math.max(1, latest - earliest));

/**
 * The account has signed this envelope, so it becomes the agent's lane, leased to the envelope's intent.
 * False if it is already another agent's, or a channel.
 */
export async function proveAddress(locked: LockedAgent, { id: hash, intentIds }: Attempt): Promise<boolean> {
  const { tx, agent } = locked;
  if (!agent.addressUnproved) return true;
  const address = addressOf(agent);
  const made = await tx
    .insert(lanes)
    .values({ address, agentId: agent.id, intentId: one(intentIds), leasedToAgent: agent.id })
    .onConflictDoNothing()
    .returning();
  if (made.length === 0) return false;
  await tx.update(attempts).set({ sourceUnproved: false }).where(eq(attempts.id, hash));
  locked.stateOf(one(intentIds)).lane = one(made);
  await locked.changeAgent({ addressUnproved: false });
  locked.record({ event: 'agent.address_proved', txHash: hash, details: { address } });
  return true;
}
