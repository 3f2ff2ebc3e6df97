import { greatest } from '../../core/amount.ts';
import type { Failure } from '../../core/status.ts';
import { one } from '../../db/database.ts';
import { asPack, type Pack, type StoredIntent } from '../../db/schema/intents.ts';
import { noteSpendable } from '../../settlement/lanes.ts';
import { AWAITING_FUNDS, backInLine, endRest, isLooseRow, retryLater } from '../retry.ts';
import { failure, moveIntent } from '../status.ts';
import type { UnitOfWork } from '../unit-of-work.ts';
import { mostInPack } from '../wake.ts';
import { CHANNEL_UNUSABLE, LAGGING, type SimulationResult } from './simulate.ts';
import type { Snapshot } from './snapshot.ts';

// Gate 5: what becomes of the intents that do not go with their pack.

/** As many as `MAX_FEE` pays for at the going rate, with the sequence bump and a fee bump. The rest go back in line. */
export function fitFee(unit: UnitOfWork, [lead, ...riders]: Pack, { head, fees }: Snapshot): Pack {
  const affordable = Number(unit.services.config.maxFee / greatest(head.baseFee, fees.goingRate, 1n)) - 2;
  const room = Math.max(Math.min(affordable, mostInPack(unit.services)) - 1, 0);
  for (const row of riders.slice(room)) backInLine(unit, row, row.error);
  return [lead, ...riders.slice(0, room)];
}

/** What was done on the ledger just before the intent was sent, or approved, may be missing from an older one. */
const predates = ({ head }: Snapshot, { updatedAt }: StoredIntent): boolean =>
  head.closeTime < Math.floor(updatedAt.getTime() / 1000);

/** Why an intent that failed the simulation only waits, if it does. */
function reprieve(
  unit: UnitOfWork,
  intent: StoredIntent,
  error: Failure,
  snapshot: Snapshot,
): Failure | null {
  // One that keeps a pair would have to keep its lane all that time.
  if (['insufficient_balance', 'funder_cannot_pay'].includes(error.code) && isLooseRow(unit, intent))
    return failure(AWAITING_FUNDS, `Its batch waits for funds. ${error.message}`);
  const message = `Waiting for a ledger as new as this intent. By the last one it would fail: ${error.message}`;
  return predates(snapshot, intent) ? { ...LAGGING, message } : null;
}

/** Fails or puts aside each intent that did not pass, and gives those that go on. */
export async function sift(
  unit: UnitOfWork,
  pack: Pack,
  results: SimulationResult[],
  snapshot: Snapshot,
  source: string,
): Promise<StoredIntent[]> {
  const passed: StoredIntent[] = [];
  const waiting: (StoredIntent & { error: Failure })[] = [];
  for (const [place, intent] of pack.entries()) {
    const result = one(results.slice(place));
    if (result.outcome === 'pass') {
      passed.push({ ...intent, simulation: result.simulation });
      continue;
    }
    const error = result.outcome === 'wait' ? result.error : reprieve(unit, intent, result.error, snapshot);
    if (error) waiting.push({ ...intent, error });
    else if (result.outcome === 'fail')
      await moveIntent(unit, intent, 'failed', { simulation: result.simulation, error: result.error });
  }
  const [first] = waiting;
  if (!first) {
    if (passed.length === 0) await endRest(unit, pack[0]);
    return passed;
  }
  if (passed.length > 0 && isLooseRow(unit, first)) {
    for (const row of waiting) backInLine(unit, { ...row, tries: 0 }, row.error);
    return passed;
  }
  // No longer leased out, until the sweeper sees that it is fit again.
  if (first.error === CHANNEL_UNUSABLE) await noteSpendable(unit.locked.tx, source, 0n);
  // Those that keep a pair go together, since only one envelope on it can succeed.
  const ids = new Set([...passed, ...waiting].map(({ id }) => id));
  await retryLater(unit, asPack(pack.filter(({ id }) => ids.has(id))) ?? pack, first.error);
  return [];
}
