import { and, eq, gt, inArray, isNotNull, type SQL, sql } from 'drizzle-orm';
import { isSystemIntent } from '../kinds/kinds.ts';
import { OUTLIVES_KEYS } from '../db/kinds.ts';
import { Refusal } from '../core/refusal.ts';
import type { IntentChanges, IntentRef } from '../db/intents.ts';
import { intents, type StoredIntent } from '../db/schema/intents.ts';
import { approvals } from '../db/schema/approvals.ts';
import { recollections } from '../db/schema/attempts.ts';
import { needsSignedApproval } from '../kinds/approval.ts';
import { keptPair } from '../settlement/attempts.ts';
import type { Actor } from '../db/chain.ts';
import { saveApproval } from './approvals/approvals.ts';
import { assertNotStopped } from './approvals/not-stopped.ts';
import { type UnitOfWork, changeIntent } from './unit-of-work.ts';
import type { Services } from './services.ts';
import { failure, moveIntent, recordIntent } from './status.ts';
import { isUnproven, RESTORED, UNPROVEN } from './unproven.ts';
import { hurryQueued } from './wake.ts';

export async function cancel(unit: UnitOfWork, intent: StoredIntent, why: string): Promise<StoredIntent> {
  const cancelled = await moveIntent(unit, intent, 'cancelled', { error: failure('cancelled', why) });
  // A batch's approval stands while any of its rows waits for it.
  if (intent.status === 'awaiting_approval' && intent.approvalId !== null && intent.batchId === null) {
    await saveApproval(unit.locked, intent.approvalId, { status: 'cancelled' });
  }
  return cancelled;
}

/** A flood of intents must not make the revocation of its key outlast a request, and so roll back. */
const MAX_CANCELLED_AT_ONCE = 1_000;

/** Cancels what has no live envelope and cannot have been paid, but for its owner's withdrawals. Any others end when they are next judged or swept. */
export async function cancelWaiting(unit: UnitOfWork, why: string, which?: SQL): Promise<void> {
  const { tx, agent, unconfirmed } = unit.locked;
  if (unconfirmed) return;
  const waiting = inArray(intents.status, [
    'queued',
    'awaiting_approval',
    'awaiting_signature',
    'dead_letter',
  ]);
  const unpaid = and(
    sql`error ->> 'code' is distinct from ${UNPROVEN}`,
    agent.unreconciledSince ? gt(intents.createdAt, agent.unreconciledSince) : undefined,
  );
  const found = await tx
    .select()
    .from(intents)
    .where(and(eq(intents.agentId, agent.id), waiting, unpaid, sql`not (${OUTLIVES_KEYS})`, which))
    .orderBy(eq(intents.status, 'queued'), intents.serial)
    .limit(MAX_CANCELLED_AT_ONCE)
    .for('no key update');
  for (const intent of found) await cancel(unit, intent, why);
  await unit.locked.flush();
  if (found.length < MAX_CANCELLED_AT_ONCE) return;
  unit.afterCommit(() => hurryQueued(unit.services, agent.id));
  // Nothing judges rows that wait for a person, so their approval runs out now, and the sweeper ends them.
  const asking = tx
    .select({ id: intents.approvalId })
    .from(intents)
    .where(and(eq(intents.agentId, agent.id), eq(intents.status, 'awaiting_approval'), unpaid, which));
  await tx
    .update(approvals)
    .set({ expiresAt: unit.locked.now })
    .where(and(inArray(approvals.id, asking), isNotNull(approvals.batchId)));
}

export function recordDecision({ locked }: UnitOfWork, intent: StoredIntent, decision: string): void {
  if (intent.status === 'dead_letter' && [UNPROVEN, RESTORED].includes(intent.error?.code ?? ''))
    recordIntent(locked, intent, 'reconcile.decided', { decision });
}

/** A person's word that nothing which was signed for the intent paid it. */
async function overrule({ locked, services }: UnitOfWork, intent: StoredIntent): Promise<IntentChanges> {
  const last = keptPair(locked.stateOf(intent.id).attempt);
  if (last) locked.saveAttempt({ ...last, pair: 'waived' });
  await locked.tx.update(recollections).set({ overruled: true }).where(eq(recollections.intentId, intent.id));
  // The signer honours a signed approval for one pair, which a restore may have lost.
  const isSpent =
    !last && intent.batchId === null && needsSignedApproval(services.config.approvers, intent.intent);
  return isSpent ? { approvalId: null } : {};
}

export function cancelIntent(services: Services, ref: IntentRef, actor: Actor): Promise<StoredIntent> {
  return changeIntent(services, ref, actor, (unit, intent) => {
    if (actor.role === 'agent' && isSystemIntent(intent.intent))
      throw new Refusal(403, 'forbidden', 'This intent is not the agent’s own to cancel.');
    if (actor.role === 'agent' && isUnproven(intent))
      throw new Refusal(
        409,
        UNPROVEN,
        'This intent may have been paid. Only its owner or the operator can decide.',
      );
    recordDecision(unit, intent, 'cancel');
    return cancel(unit, intent, `Cancelled by the ${actor.role}.`);
  });
}

export function retryIntent(services: Services, ref: IntentRef, actor: Actor): Promise<StoredIntent> {
  return changeIntent(services, ref, actor, async (unit, intent) => {
    if (intent.status !== 'dead_letter') {
      throw new Refusal(
        409,
        'wrong_status',
        `Only a dead letter can be retried, and this intent is ${intent.status}.`,
      );
    }
    assertNotStopped(unit.locked, intent.intent);
    recordDecision(unit, intent, 'retry');
    // Not one that is merely `restored`: that it is unpaid is only a server's word, and nobody was asked to check.
    const changes = isUnproven(intent) ? await overrule(unit, intent) : {};
    return moveIntent(unit, intent, 'queued', { ...changes, tries: 0, error: null });
  });
}
