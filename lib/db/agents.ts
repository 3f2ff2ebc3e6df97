import { eq, notInArray, sql } from 'drizzle-orm';
import { Refusal } from '../core/refusal.ts';
import type { AgentStatus } from '../wire/agents.ts';
import { param, prepared, type Sql } from './database.ts';
import { type Agent, agents } from './schema/agents.ts';

export function statusOf(agent: Agent): AgentStatus {
  if (agent.standing !== 'active') return agent.standing;
  if (agent.funded && (agent.signer !== 'contract' || agent.contractAddress !== null)) return 'active';
  return agent.address === null || agent.fundedBy !== null ? 'provisioning' : 'unfunded';
}

/** `statusOf`, for a query. */
export const STATUS = sql`case when standing <> 'active' then standing
  when funded and (signer <> 'contract' or contract_address is not null) then 'active'
  when address is null or funded_by is not null then 'provisioning' else 'unfunded' end`;

export function assertNotDeactivated({ standing }: Agent): void {
  if (standing === 'deactivated')
    throw new Refusal(409, 'agent_deactivated', 'This agent is deactivated, which is final.');
}

/** Null when a person holds the key, and the signer function has no part. */
export function keyKindOf({ signer }: Agent): 'managed' | 'testnet' | null {
  if (signer === 'wallet' || signer === 'hardware') return null;
  return signer === 'contract' ? 'managed' : signer;
}

export const personSigns = (agent: Agent): boolean => keyKindOf(agent) === null;

/** `!personSigns`, for a query. */
export const PURSER_SIGNS = notInArray(agents.signer, ['wallet', 'hardware']);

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
