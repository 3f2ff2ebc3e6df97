import { and, eq, gte, isNull, or } from 'drizzle-orm';
import { feeBudgetOf } from '../budgets/budget.ts';
import { formatAmount } from '../core/amount.ts';
import { Refusal } from '../core/refusal.ts';
import { isFinal } from '../core/status.ts';
import type { Actor } from '../db/chain.ts';
import { addSeconds } from '../db/database.ts';
import type { IntentRef } from '../db/intents.ts';
import { checkedOf, debitsOf, setVerdict } from '../db/movements.ts';
import { judgePlainMovements } from '../db/plain-movements.ts';
import { intents, type StoredIntent } from '../db/schema/intents.ts';
import { historyCursors, type Movement, movements } from '../db/schema/movements.ts';
import { planOf } from '../kinds/kinds.ts';
import { recordDecision } from '../pipeline/cancel.ts';
import type { Services } from '../pipeline/services.ts';
import { failure } from '../pipeline/status.ts';
import { changeIntent, type UnitOfWork } from '../pipeline/unit-of-work.ts';
import { isUnproven } from '../pipeline/unproven.ts';
import { accountsOf } from '../settlement/history/accounts.ts';
import { areAlike } from './fingerprint.ts';
import { countForgotten, feeOf } from './forgotten.ts';
import { endWait } from './step.ts';
import { hasRoomFor, isPackOf, takeShare } from './pack.ts';

/** Gives the intent all of the transaction. Returns its fee. */
async function takeWhole(unit: UnitOfWork, movement: Movement, intent: StoredIntent): Promise<bigint> {
  const { locked } = unit;
  const { ledger, closedAt } = movement;
  // A payment from an account contract has its fee in one account's history, and its amount in the other's.
  const parts = await locked.tx
    .select()
    .from(movements)
    .where(
      and(
        eq(movements.agentId, movement.agentId),
        eq(movements.ledger, ledger),
        eq(movements.place, movement.place),
      ),
    );
  const fee = parts.reduce((sum, part) => sum + feeOf(part), 0n);
  for (const part of parts) {
    if (part.verdict === 'forgotten') await countForgotten(unit, part, -1n);
    await setVerdict(locked.tx, part, 'recovered', intent.id);
  }
  await locked.budgets.charge(unit.services.runtime.newId('fee'), feeBudgetOf(intent.intent), fee, closedAt);
  return fee;
}

/** Gate 8, for a transaction whose envelope was lost with the rest. */
export async function recover(
  unit: UnitOfWork,
  intent: StoredIntent,
  movement: Movement,
): Promise<StoredIntent> {
  const { locked } = unit;
  const { successful, ledger, hash, closedAt } = movement;
  const code = movement.resultCode ?? 'unknown';
  const fee = await (isPackOf(movement, intent) ? takeShare : takeWhole)(unit, movement, intent);
  const bought = planOf(intent.intent).legs.find(({ delivers }) => delivers);
  const cost = debitsOf(movement).find(({ asset }) => asset === bought?.asset)?.amount;
  if (successful) await locked.budgets.post(intent.id, closedAt, cost, bought?.asset);
  return endWait(unit, intent, successful ? 'confirmed' : 'failed', {
    txHash: hash,
    ledger,
    fee,
    cost: cost ?? null,
    // With no envelope, this is what puts its spend on the right day of the dashboard's chart.
    updatedAt: closedAt > intent.updatedAt ? closedAt : intent.updatedAt,
    error: successful ? null : failure(code, `The ledger took the fee and refused the operation: ${code}.`),
    details: { ledger, fee: formatAmount(fee), reconciled: true },
  });
}

/** The history has a gap since the intent was made, and nothing else is known of that transaction. */
async function mayBeInGap({ locked }: UnitOfWork, intent: StoredIntent, txHash: string): Promise<boolean> {
  const { tx, agent } = locked;
  const own = eq(movements.agentId, agent.id);
  const known =
    (await tx.$count(movements, and(own, eq(movements.hash, txHash)))) +
    (await tx.$count(intents, and(eq(intents.agentId, agent.id), eq(intents.txHash, txHash))));
  const gaps =
    (await tx.$count(
      movements,
      and(own, isNull(movements.hash), gte(movements.closedAt, addSeconds(intent.createdAt, -1))),
    )) +
    (await tx.$count(
      historyCursors,
      and(eq(historyCursors.agentId, agent.id), gte(historyCursors.since, intent.createdAt)),
    ));
  return known === 0 && gaps > 0;
}

/** A person's word that a parked intent is this transaction. Each payment in it answers for one intent. */
export function matchByHand(
  services: Services,
  ref: IntentRef,
  txHash: string,
  actor: Actor,
): Promise<StoredIntent> {
  return changeIntent(services, ref, actor, async (unit, intent) => {
    const { tx, agent } = unit.locked;
    if (intent.txHash === txHash && isFinal(intent.status)) return intent;
    if (!isUnproven(intent))
      throw new Refusal(409, 'wrong_status', 'Only a dead letter with the code "unproven" can be matched.');
    const checked = [];
    for (const { account } of accountsOf(agent)) {
      const which = { agentId: agent.id, account };
      checked.push(checkedOf(which, await judgePlainMovements(tx, which)));
    }
    const found = await tx
      .select()
      .from(movements)
      .where(and(or(...checked), eq(movements.hash, txHash), eq(movements.signed, true)));
    const alike = found.find((each) => areAlike(each, intent));
    const movement = alike && (await hasRoomFor(tx, alike, intent)) ? alike : undefined;
    recordDecision(unit, intent, 'match');
    if (!movement && (await mayBeInGap(unit, intent, txHash))) {
      // After a restore, what left during a gap has been counted already.
      const counted = and(
        eq(movements.agentId, agent.id),
        isNull(movements.hash),
        eq(movements.verdict, 'forgotten'),
        gte(movements.judgedAt, intent.createdAt),
      );
      const isCounted =
        unit.locked.stateOf(intent.id).attempt?.outcome !== 'unproven' &&
        (await tx.$count(movements, counted)) > 0;
      if (!isCounted) await unit.locked.budgets.post(intent.id, intent.createdAt);
      return endWait(unit, intent, 'confirmed', { txHash, error: null, details: { reconciled: true } });
    }
    if (!movement) {
      const detail =
        'txHash: must be a transaction of this agent’s that is like the intent and has no intent yet.';
      throw new Refusal(409, 'no_such_payment', detail);
    }
    return recover(unit, intent, movement);
  });
}
