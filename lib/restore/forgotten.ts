import { FEES } from '../budgets/budget.ts';
import { addressOf } from '../db/agents.ts';
import { type Debit, listUnjudged, setVerdict, spentIn } from '../db/movements.ts';
import type { Movement } from '../db/schema/movements.ts';
import { treasuryOf } from '../kinds/pins.ts';
import { chargeScopes } from '../pipeline/scopes.ts';
import type { UnitOfWork } from '../pipeline/unit-of-work.ts';
import { recordClawbacks, recordDrift, showDebits } from '../statements/history/drift.ts';
import { explain } from '../statements/history/explain.ts';
import { beyondRecoveryKeys } from '../settlement/history/weights.ts';
import { BATCH, type Step, whileHeld } from './step.ts';

export async function countSpend(
  { locked, services }: UnitOfWork,
  debits: Debit[],
  closedAt: Date,
  sign: bigint,
): Promise<void> {
  const treasury = treasuryOf(services.config.pins, locked.agent.ownerId);
  for (const { asset, amount, counterparty } of debits) {
    // An owner's withdrawal is outside the limits.
    if (treasury !== null && counterparty === treasury) continue;
    const debit = { asset, amount: sign * amount, counterparty };
    await chargeScopes(locked, services.runtime.newId('forgotten'), debit, closedAt);
  }
}

/** A channel's fee counts toward the agent's limit. That of whoever settled an auth entry does not. */
export const feeOf = ({ account, signed, nonces, sourceFee }: Movement): bigint =>
  account === 'own' && signed && nonces.length === 0 ? sourceFee : 0n;

/** Counts a transaction that has no intent against the budgets, or with `sign` -1 takes that back. */
export async function countForgotten(unit: UnitOfWork, movement: Movement, sign: bigint): Promise<void> {
  await countSpend(unit, spentIn(movement), movement.closedAt, sign);
  await unit.locked.budgets.charge(
    unit.services.runtime.newId('forgotten'),
    FEES,
    sign * feeOf(movement),
    movement.closedAt,
  );
}

async function adopt(unit: UnitOfWork, movement: Movement): Promise<void> {
  const { locked, services } = unit;
  const found = await explain(unit, movement);
  const { verdict, intentId, losses } = found;
  recordClawbacks(unit, movement);
  // No intent, remembered or not, changes signers in any other way.
  const { recovery } = services.config.pins;
  const weights = beyondRecoveryKeys(found.weights, addressOf(locked.agent), recovery ? [recovery] : []);
  if (Object.keys(weights).length > 0) await recordDrift(unit, movement, { ...found, weights });
  const { hash, ledger, signed, closedAt } = movement;
  if (verdict !== 'drift' && !(verdict === 'other' && signed))
    return setVerdict(locked.tx, movement, verdict, intentId);
  await (hash === null ? countSpend(unit, losses, closedAt, 1n) : countForgotten(unit, movement, 1n));
  await setVerdict(locked.tx, movement, 'forgotten');
  locked.record({
    event: 'reconcile.forgotten',
    txHash: hash,
    details: { ledger, losses: showDebits(losses) },
  });
}

/** What no intent explains is taken for the work of intents that the backup never knew. False if time ran out. */
export async function adoptForgotten(step: Step): Promise<boolean> {
  const { cursors, enough } = step;
  while (!enough()) {
    const count = await whileHeld(step, async (unit) => {
      const found: Movement[] = [];
      for (const cursor of cursors)
        found.push(...(await listUnjudged(unit.locked.tx, cursor, cursor.checked.ledger, BATCH)));
      for (const movement of found) await adopt(unit, movement);
      return found.length;
    });
    if ((count ?? 0) < BATCH) return true;
  }
  return false;
}
