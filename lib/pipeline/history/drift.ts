import { formatAmount } from '../../intent/amount.ts';
import { splitAsset } from '../../intent/asset.ts';
import { type Debit, debitsOf, hasUnjudged, listUnjudged, setVerdict } from '../../store/movements.ts';
import { judgePlainMovements } from '../../store/plain-movements.ts';
import type { Movement } from '../../store/schema/movements.ts';
import { type Change, changeAgent, isHeld } from '../change.ts';
import { addressOfAccount, type Watched } from './accounts.ts';
import { type Explanation, explain } from './explain.ts';
import { halt } from '../halt.ts';
import { type Services, SYSTEM } from '../services.ts';
import { failure } from '../status.ts';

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

export async function recordDrift(change: Change, movement: Movement, found: Explanation): Promise<void> {
  const { books, services } = change;
  const { hash, ledger, account } = movement;
  const address = addressOfAccount({ agent: books.agent, account });
  const happening = {
    txHash: hash,
    error: failure('drift', describeDrift(movement, found)),
    details: { ledger, address, losses: showDebits(found.losses), weights: found.weights },
  };
  books.record({ event: 'agent.drift', ...happening });
  await halt(change, happening);
  change.afterCommit(async () => {
    services.metrics('Drift', 1);
    services.log.error('drift', { agentId: books.agent.id, txHash: hash, ledger });
  });
}

export function recordClawbacks({ books }: Change, movement: Movement): void {
  const { hash, ledger, account } = movement;
  const taken = debitsOf(movement).filter(({ cause }) => cause === 'clawback');
  if (!taken[0]) return;
  const address = addressOfAccount({ agent: books.agent, account });
  books.record({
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
  await changeAgent(services, agent.id, SYSTEM, async (change) => {
    // A restored database does not know its own later payments. They are left for `reconcile`.
    if (isHeld(change)) return;
    const { books } = change;
    for (const movement of await listUnjudged(books.tx, which, through, MAX_JUDGED_AT_ONCE)) {
      const found = await explain(change, movement);
      await setVerdict(books.tx, movement, found.verdict, found.intentId);
      recordClawbacks(change, movement);
      if (found.verdict === 'drift') await recordDrift(change, movement, found);
    }
  });
}
