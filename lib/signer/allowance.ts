import { greatest } from '../core/amount.ts';
import { approvalMessage, needsSignedApproval, type PinnedApprovers } from '../kinds/approval.ts';
import type { Plan } from '../kinds/plan.ts';
import type { SigningRequest } from '../queue/messages.ts';
import { pinnedSigners } from './approval-signature.ts';
import type { SignerMemory } from './memory.ts';
import { type SignerCeilings, SignerRefusal } from './signer.ts';

// What still holds when the database and the pipeline are both in an attacker's hands.

const KEEP_TOTALS_MS = 3 * 86_400_000;

/** What one signature can cost. */
export interface Exposure {
  /** Of all that is signed for one slot, such as a source and its sequence number, at most one can land. */
  slot: string;
  fee: bigint;
  /** Bids that were signed for the slot before. Only the highest can be charged. */
  earlierBids?: bigint[];
}

export async function spendApproval(
  memory: SignerMemory,
  pinned: PinnedApprovers | null,
  request: SigningRequest,
  { slot }: Exposure,
  now: number,
): Promise<void> {
  if (!needsSignedApproval(pinned, request.intent)) return;
  const { approval } = request;
  if (
    !approval ||
    pinnedSigners(pinned, approvalMessage(request, approval.validUntil), approval.signatures).size <
      pinned.quorum
  ) {
    throw new SignerRefusal(
      'approval_missing',
      `This amount needs the signatures of ${pinned.quorum} of the deployment’s pinned approvers.`,
    );
  }
  if (Date.parse(approval.validUntil) < now)
    throw new SignerRefusal('approval_expired', 'The signed approval is no longer valid.');
  // The signer cannot see that a slot did not pay, so another needs the approvers again. 0.1.0 kept one for each intent.
  const key = `approval/${request.intentHash}`;
  const spentOn = (await memory.read(key)) ?? (await memory.writeOnce(`${key}/${approval.validUntil}`, slot));
  if (spentOn !== slot) {
    throw new SignerRefusal(
      'approval_used',
      'This approval was used for another envelope. Submit the intent again.',
    );
  }
}

type Count = (
  what: string,
  slot: string,
  amount: bigint,
  ceiling: bigint,
  earlier?: bigint[],
) => Promise<void>;

/**
 * The signer cannot see the ledger, so all that it signs counts, landed or not. A repeat is marked only
 * after it has been counted: a crash or a race may count it twice, but never lets it through uncounted.
 */
export function dailyCounter(memory: SignerMemory, account: string, now: number): Count {
  const day = new Date(now).toISOString().slice(0, 10);
  const keepUntil = new Date(now + KEEP_TOTALS_MS);
  return async (what, slot, amount, ceiling, earlier = []) => {
    const total = `total/${day}/${account}/${what}`;
    const mark = `${total}/${slot}/${amount}`;
    if ((await memory.read(mark)) !== undefined) return;
    const highest = greatest(0n, ...earlier);
    const counted = highest > 0n && (await memory.read(`${total}/${slot}/${highest}`)) !== undefined;
    if (counted && highest >= amount) return;
    if (!(await memory.addWithin(total, counted ? amount - highest : amount, ceiling, keepUntil))) {
      throw new SignerRefusal(
        'daily_ceiling',
        `This would pass what the deployment signs in a day for one account, in ${what}.`,
      );
    }
    await memory.writeOnce(mark, 'counted', keepUntil);
  };
}

export async function spendDailyCeilings(
  memory: SignerMemory,
  { dailyAmounts, dailyFees }: SignerCeilings,
  account: string,
  { draws, rescues }: Pick<Plan, 'draws' | 'rescues'>,
  { slot, fee, earlierBids }: Exposure,
  now: number,
): Promise<void> {
  const count = dailyCounter(memory, account, now);
  if (dailyAmounts)
    for (const [asset, stroops] of draws) await count(asset, slot, stroops, dailyAmounts.get(asset) ?? 0n);
  // Counted apart, so that an agent that has burnt its day's fees cannot trap its owner's money, or keep an old key on.
  if (dailyFees !== null)
    await count(rescues ? 'withdrawal fees' : 'fees', slot, fee, dailyFees, earlierBids);
}
