import { and, desc, eq, gt, inArray, isNull, or, sql } from 'drizzle-orm';
import { formatAmount } from '../core/amount.ts';
import { Refusal } from '../core/refusal.ts';
import type { Actor } from '../db/chain.ts';
import type { IntentRef } from '../db/intents.ts';
import { allCheckedOf, checkedOf, setVerdict } from '../db/movements.ts';
import { judgePlainMovements } from '../db/plain-movements.ts';
import { intents, type StoredIntent } from '../db/schema/intents.ts';
import { type Movement, movements } from '../db/schema/movements.ts';
import { accountsOf } from '../settlement/history/accounts.ts';
import type { Services } from '../pipeline/services.ts';
import { failure } from '../pipeline/status.ts';
import { countForgotten, feeOf } from './forgotten.ts';
import { areAlike, carriesOut } from './fingerprint.ts';
import { BATCH, endWait, type Step, UNPROVEN, WAITING, whileHeld } from './step.ts';
import { BY_ENTRY } from '../db/kinds.ts';
import { feeBudgetOf } from '../budgets/budget.ts';
import { changeIntent, type UnitOfWork } from '../pipeline/unit-of-work.ts';

// What only one intent puts on the ledger: its hash as the memo or, for an auth entry, `nonceOf` that hash.
const MARK_OF_MOVEMENT = sql`coalesce(nonces ->> 0, memo ->> 'value')`;
const MARK_OF_INTENT = sql`case when ${BY_ENTRY}
  then (('x' || left(intent_hash, 16))::bit(64) >> 1)::bigint::text else intent_hash end`;

/** Gate 8, for a transaction whose envelope was lost with the rest. */
async function recover(unit: UnitOfWork, intent: StoredIntent, movement: Movement): Promise<StoredIntent> {
  const { locked } = unit;
  const { successful, ledger, hash, closedAt } = movement;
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
  const code = movement.resultCode ?? 'unknown';
  for (const part of parts) {
    if (part.verdict === 'forgotten') await countForgotten(unit, part, -1n);
    await setVerdict(locked.tx, part, 'recovered', intent.id);
  }
  await locked.budgets.charge(unit.services.runtime.newId('fee'), feeBudgetOf(intent.intent), fee, closedAt);
  if (successful) await locked.budgets.post(intent.id, closedAt);
  return endWait(unit, intent, successful ? 'confirmed' : 'failed', {
    txHash: hash,
    ledger,
    fee,
    // With no envelope, this is what puts its spend on the right day of the dashboard's chart.
    updatedAt: closedAt > intent.updatedAt ? closedAt : intent.updatedAt,
    error: successful ? null : failure(code, `The ledger took the fee and refused the operation: ${code}.`),
    details: { ledger, fee: formatAmount(fee), reconciled: true },
  });
}

/** Ends each intent whose mark is on a transaction that the account signed. False if time ran out. */
export async function proveIntents(step: Step): Promise<boolean> {
  const { agent, cursors, enough } = step;
  for (let after = 0; !enough();) {
    const last = await whileHeld(step, async (unit) => {
      const pairs = await unit.locked.tx
        .selectDistinctOn([intents.serial], { intent: intents, movement: movements })
        .from(intents)
        .innerJoin(movements, eq(MARK_OF_MOVEMENT, MARK_OF_INTENT))
        .where(
          and(
            eq(intents.agentId, agent.id),
            inArray(intents.status, WAITING),
            gt(intents.serial, after),
            allCheckedOf(cursors),
            eq(movements.signed, true),
            isNull(movements.intentId),
          ),
        )
        .orderBy(intents.serial, desc(movements.successful), movements.ledger)
        .limit(BATCH);
      for (const { intent, movement } of pairs)
        if (carriesOut(movement, intent.intent)) await recover(unit, intent, movement);
      return pairs[BATCH - 1]?.intent.serial;
    });
    if (last === undefined) return true;
    after = last;
  }
  return false;
}

/** A person's word that a parked intent is this transaction. Each transaction answers for one intent. */
export function matchByHand(
  services: Services,
  ref: IntentRef,
  txHash: string,
  actor: Actor,
): Promise<StoredIntent> {
  return changeIntent(services, ref, actor, async (unit, intent) => {
    const { tx, agent } = unit.locked;
    if (intent.txHash === txHash && intent.ledger !== null) return intent;
    if (intent.status !== 'dead_letter' || intent.error?.code !== UNPROVEN)
      throw new Refusal(
        409,
        'wrong_status',
        'Only an intent that a reconciliation has parked can be matched.',
      );
    const checked = [];
    for (const { account } of accountsOf(agent)) {
      const which = { agentId: agent.id, account };
      checked.push(checkedOf(which, await judgePlainMovements(tx, which)));
    }
    const found = await tx
      .select()
      .from(movements)
      .where(
        and(
          or(...checked),
          eq(movements.hash, txHash),
          eq(movements.signed, true),
          isNull(movements.intentId),
        ),
      );
    const movement = found.find((each) => areAlike(each, intent));
    if (!movement) {
      const detail =
        'txHash: must be a transaction of this agent’s that is like the intent and has no intent yet.';
      throw new Refusal(409, 'no_such_payment', detail);
    }
    return recover(unit, intent, movement);
  });
}
