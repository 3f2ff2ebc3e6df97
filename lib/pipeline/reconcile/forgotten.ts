import { treasuryOf } from '../../intent/pins.ts';
import { addressOf } from '../../store/agents.ts';
import { FEES, spend } from '../../store/budget.ts';
import { type Debit, listUnjudged, setVerdict, spentIn } from '../../store/movements.ts';
import type { Movement } from '../../store/schema/movements.ts';
import type { Change } from '../change.ts';
import { recordClawbacks, recordDrift, showDebits } from '../history/drift.ts';
import { explain } from '../history/explain.ts';
import { beyondRecoveryKeys } from '../history/weights.ts';
import { BATCH, type Step, whileHeld } from './step.ts';

async function countSpend(
  { books, services }: Change,
  debits: Debit[],
  closedAt: Date,
  sign: bigint,
): Promise<void> {
  const treasury = treasuryOf(services.config.pins, books.agent.ownerId);
  for (const { asset, amount, counterparty } of debits) {
    // An owner's withdrawal is outside the limits.
    if (treasury !== null && counterparty === treasury) continue;
    await books.changeBudget(asset, (budget) => spend(budget, sign * amount, closedAt));
  }
}

/** A channel's fee counts toward the agent's limit. That of whoever settled an auth entry does not. */
export const feeOf = ({ account, signed, nonces, sourceFee }: Movement): bigint =>
  account === 'own' && signed && nonces.length === 0 ? sourceFee : 0n;

/** Counts a transaction that has no intent against the budgets, or with `sign` -1 takes that back. */
export async function countForgotten(change: Change, movement: Movement, sign: bigint): Promise<void> {
  await countSpend(change, spentIn(movement), movement.closedAt, sign);
  await change.books.changeBudget(FEES, (budget) => spend(budget, sign * feeOf(movement), movement.closedAt));
}

async function adopt(change: Change, movement: Movement): Promise<void> {
  const { books, services } = change;
  const found = await explain(change, movement);
  const { verdict, intentId, losses } = found;
  recordClawbacks(change, movement);
  // No intent, remembered or not, changes signers in any other way.
  const { recovery } = services.config.pins;
  const weights = beyondRecoveryKeys(found.weights, addressOf(books.agent), recovery ? [recovery] : []);
  if (Object.keys(weights).length > 0) await recordDrift(change, movement, { ...found, weights });
  const { hash, ledger, signed, closedAt } = movement;
  if (verdict !== 'drift' && !(verdict === 'other' && signed))
    return setVerdict(books.tx, movement, verdict, intentId);
  await (hash === null ? countSpend(change, losses, closedAt, 1n) : countForgotten(change, movement, 1n));
  await setVerdict(books.tx, movement, 'forgotten');
  books.record({
    event: 'reconcile.forgotten',
    txHash: hash,
    details: { ledger, losses: showDebits(losses) },
  });
}

/** What no intent explains is taken for the work of intents that the backup never knew. False if time ran out. */
export async function adoptForgotten(step: Step): Promise<boolean> {
  const { trails, enough } = step;
  while (!enough()) {
    const count = await whileHeld(step, async (change) => {
      const found: Movement[] = [];
      for (const trail of trails)
        found.push(...(await listUnjudged(change.books.tx, trail, trail.checked.ledger, BATCH)));
      for (const movement of found) await adopt(change, movement);
      return found.length;
    });
    if (count < BATCH) return true;
  }
  return false;
}
