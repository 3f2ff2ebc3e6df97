import { eq } from 'drizzle-orm';
import type { AgentStatus } from '../wire/agents.ts';
import { param, prepared, type Sql } from './database.ts';
import { type Agent, agents } from './schema/agents.ts';

export function statusOf(agent: Agent): AgentStatus {
  if (agent.standing !== 'active') return agent.standing;
  if (agent.funded && (agent.signer !== 'contract' || agent.contractAddress !== null)) return 'active';
  return agent.address === null || agent.fundedBy !== null ? 'provisioning' : 'unfunded';
}

/** Null when a person holds the key, and the signer function has no part. */
export function keyKindOf({ signer }: Agent): 'managed' | 'testnet' | null {
  if (signer === 'wallet' || signer === 'hardware') return null;
  return signer === 'contract' ? 'managed' : signer;
}

export const personSigns = (agent: Agent): boolean => keyKindOf(agent) === null;

/** For an agent that has been active, and so has one. */
export function addressOf(agent: Pick<Agent, 'address'>): string {
  if (agent.address === null) throw new Error('The agent has no address yet.');
  return agent.address;
}

const selectAgent = prepared('select_agent', (db) =>
  db
    .select()
    .from(agents)
    .where(eq(agents.id, param('id'))),
);

export async function findAgent(db: Sql, id: string): Promise<Agent | undefined> {
  return (await selectAgent(db).execute({ id }))[0];
}

const selectOwner = prepared('select_owner', (db) =>
  db
    .select({ ownerId: agents.ownerId })
    .from(agents)
    .where(eq(agents.id, param('id'))),
);

export async function ownerOf(db: Sql, id: string): Promise<string | undefined> {
  return (await selectOwner(db).execute({ id }))[0]?.ownerId;
}
