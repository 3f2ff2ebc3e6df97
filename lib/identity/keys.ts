import { and, eq, inArray, isNull, sql } from 'drizzle-orm';
import { IS_TASK_KEY, taskIdOf } from '../budgets/tasks.ts';
import { shortenTasks } from '../pipeline/task-ends.ts';
import { endTasksOfKey } from '../tasks/tasks.ts';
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
import { lockDeployment, recordForDeployment } from '../db/deployment.ts';
import { announce } from '../webhooks/outbox.ts';
import { ownedBy } from '../webhooks/webhooks.ts';
import { ownerIdOf, type RequestContext } from '../http/context.ts';
import type { RevocationView } from '../wire/keys.ts';

type RecordKey = (
  event: 'key.issued' | 'key.rotated' | 'key.revoked',
  details: Record<string, unknown>,
) => Promise<void>;

/** A key's story is on its agents' chains. An auditor's names no agent, so its story is on the deployment's. */
async function changeKey<Result>(
  services: Services,
  actor: Actor,
  { id, role, subject, ownerId, agentIds }: Pick<ApiKey, 'id' | 'role' | 'subject' | 'ownerId' | 'agentIds'>,
  work: (tx: Sql, now: Date, record: RecordKey, changes: UnitOfWork[]) => Promise<Result>,
): Promise<Result> {
  if (role !== 'auditor') {
    return changeAgents(services, agentIds, actor, (tx, changes) => {
      const record: RecordKey = async (event, details) => {
        for (const { locked } of changes) locked.record({ event, details });
      };
      return work(tx, one(changes).locked.now, record, changes);
    });
  }
  let tell: (() => Promise<void>) | undefined;
  const result = await services.db.transaction(async (tx) => {
    const record: RecordKey = async (event, details) => {
      await recordForDeployment(tx, actor, { event, details: { ...details, ownerId } });
      if (event === 'key.revoked') return;
      const grant = { keyId: id, role, subject };
      tell = await announce(services, tx, 'access.granted', grant, ownedBy(ownerId));
    };
    return work(tx, (await lockDeployment(tx)).now, record, []);
  });
  await tell?.();
  return result;
}

export function issueKey(
  services: Services,
  actor: Actor,
  fields: Omit<NewKey, 'id' | 'createdAt'>,
): Promise<{ key: ApiKey; apiKey: string }> {
  const key = { ...fields, id: services.runtime.newId('key') };
  return changeKey(services, actor, key, async (tx, createdAt, record) => {
    const issued = await insertKey(tx, { ...key, createdAt });
    await record('key.issued', keyDetails(issued.key));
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
  read: ApiKey,
  { graceSeconds, expiresAt }: Rotation,
): Promise<{ key: ApiKey; apiKey: string; oldKeyExpiresAt: Date }> {
  const { id } = read;
  return changeKey(services, actor, read, async (tx, now, record, changes) => {
    const key = one(await tx.select().from(apiKeys).where(eq(apiKeys.id, id)));
    if (key.revokedAt || (key.expiresAt && key.expiresAt <= now))
      throw new Refusal(409, 'key_ended', 'This key is revoked or has expired. Issue a new one.');
    if ((await tx.$count(people, eq(people.id, id))) > 0)
      throw new Refusal(409, 'not_a_key', 'This is a person who signs in, and has no key.');
    const ends = [addSeconds(now, graceSeconds), key.expiresAt ?? Infinity, expiresAt ?? Infinity];
    const oldKeyExpiresAt = new Date(Math.min(...ends.map(Number)));
    const rotated = await replaceKey(tx, { ...key, expiresAt: expiresAt ?? key.expiresAt }, oldKeyExpiresAt);
    const details = { ...keyDetails(key), oldKeyExpiresAt: oldKeyExpiresAt.toISOString() };
    await record('key.rotated', details);
    for (const { locked } of key.role === 'agent' ? changes : [])
      await shortenTasks(locked, id, oldKeyExpiresAt);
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
  for (const { id, intentId, batchId, votes } of voted) {
    await saveApproval(locked, id, { votes: votes.filter((vote) => vote.keyId !== keyId) });
    locked.record({
      event: 'approval.vote_withdrawn',
      intentId: intentId ?? undefined,
      details: { approvalId: id, keyId, batchId: batchId ?? undefined },
    });
  }
}

async function revocationOf(tx: Sql, changes: UnitOfWork[], key: ApiKey): Promise<RevocationView> {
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
export function revokeKey(services: Services, actor: Actor, key: ApiKey): Promise<RevocationView> {
  return changeKey(services, actor, key, async (tx, _, record, changes) => {
    const revoked = await tx
      .update(apiKeys)
      .set({ revokedAt: NOW })
      .where(and(eq(apiKeys.id, key.id), sql`revoked_at is null`))
      .returning({ id: apiKeys.id });
    if (revoked.length > 0) await record('key.revoked', keyDetails(key));
    for (const unit of revoked.length > 0 ? changes : []) {
      // Raises the agent's version, so that no admission that waits for its lock still trusts the key.
      await unit.locked.changeAgent({});
      await cancelWaiting(unit, 'The key that submitted it was revoked.', eq(intents.keyId, key.id));
      await cancelSchedules(unit.locked, 'The key that made it was revoked.', eq(schedules.keyId, key.id));
      if (key.role === 'agent') await endTasksOfKey(unit, key.id);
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
  if (!key || taskIdOf({ keyId: id })) throw notFound('key');
  return key;
}

/** Those that have not been revoked. */
export const listKeys = (db: Sql, ownerId: string, page: PageRequest): Promise<Page<ApiKey>> =>
  selectPage(
    db,
    apiKeys,
    and(eq(apiKeys.ownerId, ownerId), isNull(apiKeys.revokedAt), sql`not ${IS_TASK_KEY}`),
    page,
  );
