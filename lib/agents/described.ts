import { and, eq, inArray, sql } from 'drizzle-orm';
import { sameMemo } from '../core/memo.ts';
import type { Sql } from '../db/database.ts';
import { latestSystemIntent } from '../db/intents.ts';
import { type Debit, debitsOf } from '../db/movements.ts';
import { readPolicy } from '../db/policies.ts';
import { type Agent, agents } from '../db/schema/agents.ts';
import { attempts } from '../db/schema/attempts.ts';
import { intents, type StoredIntent } from '../db/schema/intents.ts';
import { movements } from '../db/schema/movements.ts';
import { planOf } from '../kinds/kinds.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import { payeesAt } from '../policy/payees.ts';

type FeePayer = 'agent' | 'channel' | 'funder';

/** An intent, with what a person needs to know of it and its row does not hold. */
export interface Described {
  stored: StoredIntent;
  agent: Agent;
  /** For display only: a payee who was paid by address has the policy's name in it. */
  shown: AgentIntent;
  /** Null while no fee has been charged. */
  feePaidBy: FeePayer | null;
  /** What a closing took, once the account's history has been read. */
  swept: Debit[];
}

export async function withPayeeName(db: Sql, agent: Agent, intent: AgentIntent): Promise<AgentIntent> {
  const { legs, system } = planOf(intent);
  const [leg] = legs;
  if (system || !leg || legs.length > 1 || leg.payee !== undefined) return intent;
  const sharing = payeesAt(await readPolicy(db, agent), leg.to);
  const pinned = sharing.filter(({ memo }) => memo && sameMemo(memo, leg.memo));
  const [meant, another] = pinned.length > 0 ? pinned : sharing.filter(({ memo }) => !memo);
  return meant?.name === undefined || another ? intent : Object.assign({ payee: meant.name }, intent);
}

const MOVEMENT_OF_INTENT = and(
  eq(movements.agentId, intents.agentId),
  eq(movements.ledger, intents.ledger),
  eq(movements.hash, intents.txHash),
  eq(movements.account, 'own'),
);

/** A payment that a reconciliation found has no attempt, and its movement tells. */
async function feePayers(db: Sql, ids: string[]): Promise<Map<string, FeePayer>> {
  const found = await db
    .select({
      id: intents.id,
      payer: sql<FeePayer>`case
        when (${attempts.partner} ->> 'paysFee')::boolean then 'funder'
        when ${attempts.source} <> ${agents.address} then 'channel'
        when ${attempts.id} is null and ${movements.fee} = 0
          then case when ${agents.fundedBy} is null then 'channel' else 'funder' end
        else 'agent' end`,
    })
    .from(intents)
    .innerJoin(agents, eq(agents.id, intents.agentId))
    .leftJoin(attempts, eq(attempts.id, intents.txHash))
    .leftJoin(movements, MOVEMENT_OF_INTENT)
    .where(inArray(intents.id, ids));
  return new Map(found.map(({ id, payer }) => [id, payer]));
}

async function sweptBy(db: Sql, { id, status, intent }: StoredIntent): Promise<Debit[]> {
  if (status !== 'confirmed' || !planOf(intent).operations.some(({ type }) => type === 'merge')) return [];
  const found = await db
    .select({ movement: movements })
    .from(intents)
    .innerJoin(movements, MOVEMENT_OF_INTENT)
    .where(eq(intents.id, id));
  return found.flatMap(({ movement }) => debitsOf(movement));
}

export async function describeIntents(db: Sql, all: StoredIntent[]): Promise<Described[]> {
  if (all.length === 0) return [];
  const agentIds = [...new Set(all.map(({ agentId }) => agentId))];
  const theirs = await db.select().from(agents).where(inArray(agents.id, agentIds));
  const byId = new Map(theirs.map((agent) => [agent.id, agent]));
  const payers = await feePayers(
    db,
    all.flatMap(({ id, fee }) => (fee ? id : [])),
  );
  const described: Described[] = [];
  for (const stored of all) {
    const agent = byId.get(stored.agentId);
    if (!agent) throw new Error('An intent has no agent.');
    described.push({
      stored,
      agent,
      shown: await withPayeeName(db, agent, stored.intent),
      feePaidBy: payers.get(stored.id) ?? null,
      swept: await sweptBy(db, stored),
    });
  }
  return described;
}

/** The closing that took the agent's account off the ledger, if one has. */
export async function closingOf(db: Sql, agent: Agent): Promise<Described | undefined> {
  const last = agent.standing === 'deactivated' ? await latestSystemIntent(db, agent.id, 'close') : undefined;
  return last?.status === 'confirmed' ? (await describeIntents(db, [last]))[0] : undefined;
}
