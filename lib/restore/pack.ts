import { inArray } from 'drizzle-orm';
import { feeBudgetOf } from '../budgets/budget.ts';
import type { Sql } from '../db/database.ts';
import { type Debit, debitsOf, setVerdict } from '../db/movements.ts';
import { intents, type StoredIntent } from '../db/schema/intents.ts';
import type { Movement } from '../db/schema/movements.ts';
import { planOf } from '../kinds/kinds.ts';
import { isPackable } from '../kinds/pack.ts';
import { isLeg } from '../kinds/plan.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import type { UnitOfWork } from '../pipeline/unit-of-work.ts';
import { countSpend, feeOf } from './forgotten.ts';

// A pack's transaction answers for as many intents as it has payments.

const intentsOf = ({ intentId, riders }: Movement): string[] =>
  intentId === null ? [] : [intentId, ...(riders ?? [])];

const debitsFor = (movement: Movement, intent: AgentIntent): Debit[] =>
  debitsOf(movement).filter((debit) => planOf(intent).legs.some((leg) => isLeg(leg, debit)));

export const isPackOf = (movement: Movement, { intent }: StoredIntent): boolean =>
  isPackable(planOf(intent)) && (debitsOf(movement).length > 1 || movement.intentId !== null);

/** Whether the transaction may yet answer for the intent. */
export async function hasRoomFor(db: Sql, movement: Movement, stored: StoredIntent): Promise<boolean> {
  const ids = intentsOf(movement);
  if (ids.length === 0) return true;
  if (movement.verdict === 'ours' || !isPackOf(movement, stored)) return false;
  const [debit, ...alike] = debitsFor(movement, stored.intent);
  const matched = await db.select({ intent: intents.intent }).from(intents).where(inArray(intents.id, ids));
  const taken = matched.filter(({ intent }) => debit && planOf(intent).legs.some((leg) => isLeg(leg, debit)));
  return debit !== undefined && taken.length <= alike.length;
}

/** Gives the intent its part of the transaction, whose other parts stay as they were. Returns its share of the fee. */
export async function takeShare(unit: UnitOfWork, movement: Movement, stored: StoredIntent): Promise<bigint> {
  const { locked, services } = unit;
  const { closedAt, verdict } = movement;
  const [lead, ...riders] = [...intentsOf(movement), stored.id];
  const payments = debitsOf(movement).length;
  if (verdict === 'forgotten')
    await countSpend(unit, debitsFor(movement, stored.intent).slice(0, 1), closedAt, -1n);
  else if (riders.length === 0)
    await locked.budgets.charge(
      services.runtime.newId('fee'),
      feeBudgetOf(stored.intent),
      feeOf(movement),
      closedAt,
    );
  const isWhole = verdict !== 'forgotten' || riders.length + 1 >= payments;
  await setVerdict(
    locked.tx,
    movement,
    isWhole ? 'recovered' : verdict,
    lead,
    riders.length > 0 ? riders : null,
  );
  return payments > 0 ? feeOf(movement) / BigInt(payments) : 0n;
}
