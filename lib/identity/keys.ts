import { and, eq, inArray, isNull, sql } from 'drizzle-orm';
import { notFound, Refusal } from '../core/refusal.ts';
import type { LockedAgent } from '../pipeline/locked-agent.ts';
import { addSeconds, NOW, one, type Sql } from '../db/database.ts';
import { insertKey, keyDetails, type NewKey, replaceKey } from '../db/keys.ts';
import { cancelSchedules } from '../schedules/cancel.ts';
import { approvals } from '../db/schema/approvals.ts';
import { intents, UNFINISHED } from '../db/schema/intents.ts';
import { type ApiKey, apiKeys } from '../db/schema/keys.ts';
import { people } from '../db/schema/people.ts';
import { schedules } from '../schedules/tables.ts';
import { saveApproval } from '../pipeline/approvals/approvals.ts';
import { cancelWaiting } from '../pipeline/cancel.ts';
import { type UnitOfWork, changeAgents } from '../pipeline/unit-of-work.ts';
import type { Services } from '../pipeline/services.ts';
import type { ActivityRecord, Actor } from '../db/chain.ts';
import { type Page, type PageRequest, selectPage } from '../db/page.ts';
import { ownerIdOf, type RequestContext } from '../http/context.ts';

export function issueKey(
  services: Services,
  actor: Actor,
  fields: Omit<NewKey, 'id' | 'createdAt'>,
): Promise<{ key: ApiKey; apiKey: string }> {
  return changeAgents(services, fields.agentIds, actor, async (tx, changes) => {
    const issued = await insertKey(tx, {
      ...fields,
      id: services.runtime.newId('key'),
      createdAt: one(changes).locked.now,
    });
    for (const { locked } of changes) locked.record({ event: 'key.issued', details: keyDetails(issued.key) });
    return issued;
  });
}

export interface Rotation {
  graceSeconds: number;
  /** By default the key keeps the expiry that it has. */
  expiresAt?: Date | undefined;
}

/** The key keeps its id, and with that its subject, its waiting intents, its schedules and its votes. */
export function rotateKey(
  services: Services,
  actor: Actor,
  { id, agentIds }: ApiKey,
  { graceSeconds, expiresAt }: Rotation,
): Promise<{ key: ApiKey; apiKey: string; oldKeyExpiresAt: Date }> {
  return changeAgents(services, agentIds, actor, async (tx, changes) => {
    const { now } = one(changes).locked;
    const key = one(await tx.select().from(apiKeys).where(eq(apiKeys.id, id)));
    if (key.revokedAt || (key.expiresAt && key.expiresAt <= now))
      throw new Refusal(409, 'key_ended', 'This key is revoked or has expired. Issue a new one.');
    if ((await tx.$count(people, eq(people.id, id))) > 0)
      throw new Refusal(409, 'not_a_key', 'This is a person who signs in, and has no key.');
    const ends = [addSeconds(now, graceSeconds), key.expiresAt ?? Infinity, expiresAt ?? Infinity];
    const oldKeyExpiresAt = new Date(Math.min(...ends.map(Number)));
    const rotated = await replaceKey(tx, { ...key, expiresAt: expiresAt ?? key.expiresAt }, oldKeyExpiresAt);
    const details = { ...keyDetails(key), oldKeyExpiresAt: oldKeyExpiresAt.toISOString() };
    for (const { locked } of changes) locked.record({ event: 'key.rotated', details });
    return { ...rotated, oldKeyExpiresAt };
  });
}

/** Gate 3 counts votes again, so an approved intent that has not been signed goes back to its approvers. */
export async function withdrawVotes(locked: LockedAgent, keyId: string): Promise<void> {
  const unfinished = locked.tx
    .select({ id: intents.approvalId })
    .from(intents)
    .where(
      and(eq(intents.agentId, locked.agent.id), UNFINISHED, sql`status not in ('signing', 'submitted')`),
    );
  const voted = await locked.tx
    .select()
    .from(approvals)
    .where(
      and(
        inArray(approvals.id, unfinished),
        sql`${approvals.votes} @> ${JSON.stringify([{ keyId }])}::jsonb`,
      ),
    );
  for (const { id, intentId, votes } of voted) {
    await saveApproval(locked, id, { votes: votes.filter((vote) => vote.keyId !== keyId) });
    locked.record({ event: 'approval.vote_withdrawn', intentId, details: { approvalId: id, keyId } });
  }
}

export interface Revocation {
  cancelledIntents: string[];
  cancelledSchedules: string[];
  /** The ids of the approvals. */
  withdrawnVotes: string[];
  unfinishedIntents: number;
}

async function revocationOf(tx: Sql, changes: UnitOfWork[], key: ApiKey): Promise<Revocation> {
  const recorded = (name: string): ActivityRecord[] =>
    changes.flatMap(({ locked }) => locked.records).filter(({ event }) => event === name);
  const ofKey = and(inArray(intents.agentId, key.agentIds), eq(intents.keyId, key.id));
  return {
    cancelledIntents: recorded('intent.cancelled').flatMap(({ intentId }) => intentId ?? []),
    cancelledSchedules: recorded('schedule.cancelled').map(({ details }) => String(details?.scheduleId)),
    withdrawnVotes: recorded('approval.vote_withdrawn').map(({ details }) => String(details?.approvalId)),
    unfinishedIntents: await tx.$count(intents, and(ofKey, UNFINISHED)),
  };
}

/** The key stops working, and its waiting intents, schedules and votes go with it, in one transaction. */
export function revokeKey(services: Services, actor: Actor, key: ApiKey): Promise<Revocation> {
  return changeAgents(services, key.agentIds, actor, async (tx, changes) => {
    const revoked = await tx
      .update(apiKeys)
      .set({ revokedAt: NOW })
      .where(and(eq(apiKeys.id, key.id), sql`revoked_at is null`))
      .returning({ id: apiKeys.id });
    for (const unit of revoked.length > 0 ? changes : []) {
      // Raises the agent's version, so that no admission that waits for its lock still trusts the key.
      await unit.locked.changeAgent({});
      unit.locked.record({ event: 'key.revoked', details: keyDetails(key) });
      await cancelWaiting(unit, 'The key that submitted it was revoked.', eq(intents.keyId, key.id));
      await cancelSchedules(unit.locked, 'The key that made it was revoked.', eq(schedules.keyId, key.id));
      await withdrawVotes(unit.locked, key.id);
    }
    return revocationOf(tx, changes, key);
  });
}

export async function reachKey({ db }: Services, caller: RequestContext, id: string): Promise<ApiKey> {
  const [key] = await db.sql
    .select()
    .from(apiKeys)
    .where(and(eq(apiKeys.id, id), eq(apiKeys.ownerId, ownerIdOf(caller))));
  if (!key) throw notFound('key');
  return key;
}

/** Those that have not been revoked. */
export const listKeys = (db: Sql, ownerId: string, page: PageRequest): Promise<Page<ApiKey>> =>
  selectPage(db, apiKeys, and(eq(apiKeys.ownerId, ownerId), isNull(apiKeys.revokedAt)), page);
