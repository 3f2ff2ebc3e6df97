import { and, eq, lte, type SQL } from 'drizzle-orm';
import { hashOf } from '../core/hash.ts';
import { notFound } from '../core/refusal.ts';
import type { Policy } from '../policy/schema.ts';
import type { LockedAgent } from '../pipeline/locked-agent.ts';
import { addSeconds, NOW, type Sql } from '../db/database.ts';
import { type Agent, policies } from '../db/schema/agents.ts';
import { type PolicyChange, policyChanges, type Proposed } from './tables.ts';
import { type UnitOfWork, changeAgent, isHeld } from '../pipeline/unit-of-work.ts';
import { eachAlone } from '../core/each-alone.ts';
import { type Services, SYSTEM } from '../pipeline/services.ts';
import { wantTrustlines } from './trustlines/trustlines.ts';
import type { Actor } from '../db/chain.ts';

const MAX_APPLIED_PER_SWEEP = 200;

type Kind = PolicyChange['kind'];

const basisOf = (agent: Agent, kind: Kind): string =>
  kind === 'policy' ? String(agent.policyVersion) : agent.capabilities.toSorted().join();

const fingerprint = (proposed: Proposed): string => hashOf('purser/policy-change/1', proposed);

const ofAgent = ({ agent }: LockedAgent, which?: SQL): SQL | undefined =>
  and(eq(policyChanges.agentId, agent.id), which);

export async function writePolicy(locked: LockedAgent, policy: Policy): Promise<void> {
  await wantTrustlines(locked, policy);
  const version = locked.agent.policyVersion + 1;
  const policyHash = hashOf('purser/policy/1', policy);
  await locked.tx
    .insert(policies)
    .values({ agentId: locked.agent.id, version, policy, createdAt: locked.now });
  await locked.changeAgent({ policyVersion: version, policyHash });
  locked.record({ event: 'policy.changed', details: { version, policyHash } });
}

function recordCancelled(locked: LockedAgent, { id, loosens }: PolicyChange, why: string): void {
  locked.record({ event: 'policy.change_cancelled', details: { policyChangeId: id, loosens, why } });
}

/** Returns how many of the agent's waiting changes it cancelled. */
export async function dropChanges(locked: LockedAgent, why: string, which?: SQL): Promise<number> {
  const dropped = await locked.tx.delete(policyChanges).where(ofAgent(locked, which)).returning();
  for (const pending of dropped) recordCancelled(locked, pending, why);
  return dropped.length;
}

/**
 * Null means that the caller may make the change now. Either way it takes the place of one that waits, which
 * would otherwise undo it later. Asking again for what already waits does not restart the clock.
 */
export async function delayIfLooser(
  { locked, services }: UnitOfWork,
  proposed: Proposed,
  loosens: string[],
): Promise<PolicyChange | null> {
  const kind = 'policy' in proposed ? 'policy' : 'capabilities';
  const delay = loosens.length > 0 ? services.config.policyDelaySeconds : 0;
  const basis = basisOf(locked.agent, kind);
  const sameKind = eq(policyChanges.kind, kind);
  const [waiting] = await locked.tx.select().from(policyChanges).where(ofAgent(locked, sameKind));
  if (delay > 0 && waiting?.basis === basis && fingerprint(waiting.proposed) === fingerprint(proposed))
    return waiting;
  if (waiting) await dropChanges(locked, 'A later change took its place.', sameKind);
  if (delay === 0) return null;

  const pending: PolicyChange = {
    id: services.runtime.newId('pch'),
    agentId: locked.agent.id,
    kind,
    proposed,
    basis,
    loosens,
    requestedBy: locked.actor,
    effectiveAt: addSeconds(locked.now, delay),
    createdAt: locked.now,
  };
  await locked.tx.insert(policyChanges).values(pending);
  locked.record({
    event: 'policy.change_pending',
    details: { policyChangeId: pending.id, loosens, effectiveAt: pending.effectiveAt.toISOString() },
  });
  return pending;
}

export const listChanges = (db: Sql, agentId: string): Promise<PolicyChange[]> =>
  db
    .select()
    .from(policyChanges)
    .where(eq(policyChanges.agentId, agentId))
    .orderBy(policyChanges.effectiveAt);

export async function findChange(db: Sql, id: string): Promise<PolicyChange | undefined> {
  return (await db.select().from(policyChanges).where(eq(policyChanges.id, id)))[0];
}

export function cancelChange(services: Services, agentId: string, id: string, actor: Actor): Promise<void> {
  return changeAgent(services, agentId, actor, async ({ locked }) => {
    if ((await dropChanges(locked, 'Its owner cancelled it.', eq(policyChanges.id, id))) === 0)
      throw notFound('waiting policy change');
  });
}

async function apply(unit: UnitOfWork, id: string): Promise<void> {
  // A restored backup may bring back a change that was cancelled.
  if (isHeld(unit)) return;
  const { locked } = unit;
  const [pending] = await locked.tx.delete(policyChanges).where(eq(policyChanges.id, id)).returning();
  if (!pending) return;
  const { proposed, loosens, requestedBy } = pending;
  if (locked.agent.standing === 'deactivated' || pending.basis !== basisOf(locked.agent, pending.kind))
    return recordCancelled(locked, pending, 'The agent changed while it waited.');
  if ('policy' in proposed) await writePolicy(locked, proposed.policy);
  else {
    await locked.changeAgent(proposed);
    locked.record({ event: 'agent.updated', details: proposed });
  }
  locked.record({ event: 'policy.change_applied', details: { policyChangeId: id, loosens, requestedBy } });
}

export async function applyDuePolicies(services: Services): Promise<void> {
  const due = await services.db.sql
    .select({ id: policyChanges.id, agentId: policyChanges.agentId })
    .from(policyChanges)
    .where(lte(policyChanges.effectiveAt, NOW))
    .orderBy(policyChanges.effectiveAt)
    .limit(MAX_APPLIED_PER_SWEEP);
  await eachAlone(due, ({ id, agentId }) =>
    changeAgent(services, agentId, SYSTEM, (unit) => apply(unit, id)),
  );
}
