import { formatAmount } from '../../core/amount.ts';
import { splitAsset } from '../../core/asset.ts';
import { type Debit, debitsOf, hasUnjudged, listUnjudged, setVerdict } from '../../db/movements.ts';
import { judgePlainMovements } from '../../db/plain-movements.ts';
import type { Movement } from '../../db/schema/movements.ts';
import { type UnitOfWork, changeAgent, isHeld } from '../../pipeline/unit-of-work.ts';
import { addressOfAccount, type Watched } from '../../settlement/history/accounts.ts';
import { type Explanation, explain } from './explain.ts';
import { pauseAutomatically } from '../../pipeline/automatic-pause.ts';
import { type Services, SYSTEM } from '../../pipeline/services.ts';
import { failure } from '../../pipeline/status.ts';

const MAX_JUDGED_AT_ONCE = 200;

const inWords = ({ amount, asset }: Debit): string => `${formatAmount(amount)} ${splitAsset(asset).code}`;

export const showDebits = (
  debits: Debit[],
): { asset: string; amount: string; counterparty: string | null }[] =>
  debits.map(({ asset, amount, counterparty }) => ({ asset, amount: formatAmount(amount), counterparty }));

const nameOf = ({ account }: Movement): string => (account === 'own' ? 'account' : 'account contract');

function describeDrift(movement: Movement, { losses: [first], weights }: Explanation): string {
  const where = movement.hash === null ? 'during a gap in its history' : `in ledger ${movement.ledger}`;
  if (Object.keys(weights).length > 0)
    return `The account’s signers or thresholds were changed without an intent, ${where}. Unless that was you, or "purser recover", someone else has its key.`;
  const what = first ? `${inWords(first)} left the ${nameOf(movement)}` : 'The account signed a transaction';
  return `${what} without an intent, ${where}. Someone else may have its key.`;
}

export async function recordDrift(unit: UnitOfWork, movement: Movement, found: Explanation): Promise<void> {
  const { locked, services } = unit;
  const { hash, ledger, account } = movement;
  const address = addressOfAccount({ agent: locked.agent, account });
  const event = {
    txHash: hash,
    error: failure('drift', describeDrift(movement, found)),
    details: { ledger, address, losses: showDebits(found.losses), weights: found.weights },
  };
  locked.record({ event: 'agent.drift', ...event });
  await pauseAutomatically(unit, event);
  // Any owner can name a busy account that is not theirs, and must not sound the operator's alarm with it.
  if (locked.agent.addressUnproved) return;
  unit.afterCommit(async () => {
    services.metrics('Drift', 1);
    services.log.error('drift', { agentId: locked.agent.id, txHash: hash, ledger });
  });
}

export function recordClawbacks({ locked }: UnitOfWork, movement: Movement): void {
  const { hash, ledger, account } = movement;
  const taken = debitsOf(movement).filter(({ cause }) => cause === 'clawback');
  if (!taken[0]) return;
  const address = addressOfAccount({ agent: locked.agent, account });
  locked.record({
    event: 'agent.clawback',
    txHash: hash,
    error: failure(
      'clawback',
      `Its issuer took ${inWords(taken[0])} back from the ${nameOf(movement)}, in ledger ${ledger}.`,
    ),
    details: { ledger, address, losses: showDebits(taken) },
  });
}

/** A verdict commits with its pause, so each movement raises the alarm once. */
export async function judgeMovements(services: Services, { agent, account }: Watched): Promise<void> {
  const { db } = services;
  const which = { agentId: agent.id, account };
  if (!(await hasUnjudged(db.sql, which))) return;
  const through = await judgePlainMovements(db.sql, which);
  if (!(await hasUnjudged(db.sql, which, through))) return;
  await changeAgent(services, agent.id, SYSTEM, async (unit) => {
    // A restored database does not know its own later payments. They are left for `reconcile`.
    if (isHeld(unit)) return;
    const { locked } = unit;
    for (const movement of await listUnjudged(locked.tx, which, through, MAX_JUDGED_AT_ONCE)) {
      const found = await explain(unit, movement);
      await setVerdict(locked.tx, movement, found.verdict, found.intentId);
      recordClawbacks(unit, movement);
      if (found.verdict === 'drift') await recordDrift(unit, movement, found);
    }
  });
}
