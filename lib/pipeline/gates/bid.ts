import { feeBudgetOf, feesKeptBack } from '../../budgets/budget.ts';
import { taskIdOf } from '../../budgets/tasks.ts';
import { formatAmount, greatest, least, toStroops } from '../../core/amount.ts';
import type { Pack } from '../../db/schema/intents.ts';
import { planOf } from '../../kinds/kinds.ts';
import { retryLater } from '../retry.ts';
import { failure, moveIntent } from '../status.ts';
import type { UnitOfWork } from '../unit-of-work.ts';
import { deny } from './policy.ts';
import { IN_FLIGHT } from './simulate-operation.ts';
import type { Snapshot } from './snapshot.ts';

// Gate 4: the fee.

/** In a day. It is no policy's to set, since a deactivated agent's can no longer be changed. */
const WINDING_DOWN_FEE_LIMIT = toStroops('5');

/** No bid is raised later, and the network charges only the going rate, so the first is generous. */
export const openingBid = ({ head, fees }: Snapshot): bigint =>
  greatest(head.baseFee * 10n, fees.goingRate * 2n);

/** The bid for each operation. Null when a limit on fees stops the pack, for now or for good. */
export async function bidFor(
  unit: UnitOfWork,
  pack: Pack,
  snapshot: Snapshot,
  operationCount: number,
): Promise<bigint | null> {
  const { head, fees, contract } = snapshot;
  const { locked, services } = unit;
  const [intent] = pack;
  const { maxFee, maxResourceFee } = services.config;
  const resourceFee = contract?.run.ok ? contract.run.data.resourceFee : 0n;
  if (resourceFee < 0n || resourceFee > maxResourceFee) {
    const message = `The call’s resources cost ${formatAmount(resourceFee)} XLM, more than MAX_RESOURCE_FEE.`;
    await moveIntent(unit, intent, 'failed', { error: failure('resource_fee_too_high', message) });
    return null;
  }
  const each = (total: bigint): bigint => total / BigInt(operationCount);
  const { spentToday, held } = await locked.budget(feeBudgetOf(intent.intent));
  const policy = await locked.policy();
  const limit = planOf(intent.intent).windsDown
    ? greatest(WINDING_DOWN_FEE_LIMIT, maxFee + maxResourceFee)
    : toStroops(policy.dailyFeeLimit) - feesKeptBack(policy, taskIdOf(intent) !== null);
  const leftToday = each(limit - spentToday - resourceFee);
  const leftNow = each(limit - spentToday - resourceFee - held);
  // A bid below this would only block the lane until it expired, when other bids are about to be released.
  const worthBidding = greatest(head.baseFee, least(fees.goingRate, each(maxFee), leftToday));
  if (leftToday < head.baseFee) for (const member of pack) await deny(unit, member, 'fee_limit');
  else if (leftNow < worthBidding) await retryLater(unit, pack, IN_FLIGHT);
  else {
    const last = locked.stateOf(intent.id).attempt;
    const expiredBid = last?.outcome === 'expired' ? each(last.bid - resourceFee) : 0n;
    // A pack bids half, so that a batch that fills the ledger neither outbids single payments nor drives up its own price.
    const opening = openingBid(snapshot) / (pack.length > 1 ? 2n : 1n);
    return least(greatest(opening, expiredBid * 4n), each(maxFee), leftNow);
  }
  return null;
}
