import { approvalMessage, drawsNeedSignatures, type PinnedApprovers } from '../kinds/approval.ts';
import { batchApprovalMessage, drawsOfBatch, provesRows } from '../kinds/batch.ts';
import { payerOf } from '../kinds/bound.ts';
import { planOf } from '../kinds/kinds.ts';
import type { Plan } from '../kinds/plan.ts';
import { membersOf, type SigningRequest } from '../queue/messages.ts';
import { pinnedSigners } from './approval-signature.ts';
import type { SignerMemory } from './memory.ts';
import { type SignerCeilings, SignerRefusal } from './signer.ts';

// What still holds when the database and the pipeline are both in an attacker's hands.

const KEEP_TOTALS_MS = 3 * 86_400_000;

/** What one signature can cost. */
export interface Exposure {
  /** Of all that is signed for one slot, such as a pair, at most one can succeed. */
  slot: string;
  /** The same for being charged a fee, where that differs: each of a pack's sequence numbers can be. */
  feeSlot?: string;
  fee: bigint;
  /** The intents that have had another slot. */
  moved?: string[];
}

/** Stroops by asset, for the whole pack. */
export function drawsOfPack(request: SigningRequest): Map<string, bigint> {
  const draws = new Map<string, bigint>();
  for (const { intent } of membersOf(request))
    for (const [asset, stroops] of planOf(intent).draws) draws.set(asset, (draws.get(asset) ?? 0n) + stroops);
  return draws;
}

/** Undefined unless the batch's head is proved to cover each member. */
function batchMessageOf(request: SigningRequest, until: string): string | undefined {
  if (!request.batch) return undefined;
  const { head, places, proof } = request.batch;
  const members = membersOf(request);
  const rows = members.map(({ intent, intentHash }, index) => ({
    intent,
    intentHash,
    place: places[index] ?? -1,
  }));
  const isOurs =
    head.network === request.network && members.every((member) => payerOf(member) === head.payer);
  return isOurs && provesRows(head, rows, proof) ? batchApprovalMessage(head, until) : undefined;
}

function checkApproval(pinned: PinnedApprovers, request: SigningRequest, now: number): string {
  const { approval: { validUntil = '', signatures = [] } = {}, batch, riders } = request;
  const message =
    batch || riders?.length ? batchMessageOf(request, validUntil) : approvalMessage(request, validUntil);
  if (message === undefined || pinnedSigners(pinned, message, signatures).size < pinned.quorum) {
    throw new SignerRefusal(
      'approval_missing',
      `This amount needs the signatures of ${pinned.quorum} of the deployment’s pinned approvers.`,
    );
  }
  if (Date.parse(validUntil) < now)
    throw new SignerRefusal('approval_expired', 'The signed approval is no longer valid.');
  return validUntil;
}

const USED = 'This approval was used for another envelope. Submit the intent again.';

export async function spendApproval(
  memory: SignerMemory,
  pinned: PinnedApprovers | null,
  request: SigningRequest,
  { slot, moved = [] }: Exposure,
  now: number,
): Promise<void> {
  const { batch } = request;
  const isLarge = (draws: ReadonlyMap<string, bigint>): boolean => drawsNeedSignatures(pinned, draws);
  if (!pinned || !(isLarge(drawsOfPack(request)) || (batch && isLarge(drawsOfBatch(batch.head))))) return;
  const validUntil = checkApproval(pinned, request, now);
  // A batch's approval is for each row's first pair, which the witness knows already.
  if (batch && moved.length > 0) throw new SignerRefusal('approval_used', USED, moved);
  if (batch) return;
  // The signer cannot see that a slot did not pay, so another needs the approvers again. 0.1.0 kept one for each intent.
  const key = `approval/${request.intentHash}`;
  const spentOn = (await memory.read(key)) ?? (await memory.writeOnce(`${key}/${validUntil}`, slot));
  if (spentOn !== slot) throw new SignerRefusal('approval_used', USED);
}

type Count = (what: string, slot: string, amount: bigint, ceiling: bigint) => Promise<void>;

/**
 * The signer cannot see the ledger, so the most that it has signed for each slot counts, landed or not. That is
 * marked only after it has been counted: a crash or a race may count it twice, but never lets it through uncounted.
 */
export function dailyCounter(memory: SignerMemory, account: string, now: number): Count {
  const day = new Date(now).toISOString().slice(0, 10);
  const keepUntil = new Date(now + KEEP_TOTALS_MS);
  return async (what, slot, amount, ceiling) => {
    const total = `total/${day}/${account}/${what}`;
    const mark = `${total}/${slot}`;
    const counted = await memory.read(mark);
    const more = amount - BigInt(counted ?? 0);
    if (more <= 0n) return;
    if (!(await memory.addWithin(total, more, ceiling, keepUntil))) {
      throw new SignerRefusal(
        'daily_ceiling',
        `This would pass what the deployment signs in a day for one account, in ${what}.`,
      );
    }
    await memory.swap(mark, counted, String(amount), keepUntil);
  };
}

export async function spendDailyCeilings(
  memory: SignerMemory,
  { dailyAmounts, dailyFees }: SignerCeilings,
  account: string,
  { draws, rescues }: Pick<Plan, 'draws' | 'rescues'>,
  { slot, feeSlot = slot, fee }: Exposure,
  now: number,
): Promise<void> {
  const count = dailyCounter(memory, account, now);
  if (dailyAmounts)
    for (const [asset, stroops] of draws) await count(asset, slot, stroops, dailyAmounts.get(asset) ?? 0n);
  // Counted apart, so that an agent that has burnt its day's fees cannot trap its owner's money, or keep an old key on.
  if (dailyFees !== null) await count(rescues ? 'withdrawal fees' : 'fees', feeSlot, fee, dailyFees);
}
