import { eq } from 'drizzle-orm';
import { addressOf } from '../../db/agents.ts';
import { addSeconds } from '../../db/database.ts';
import type { Envelope } from '../../db/schema/attempts.ts';
import { lanes, type Pack } from '../../db/schema/intents.ts';
import { needsSignedApproval } from '../../kinds/approval.ts';
import { numbersLeft, replacing } from '../../settlement/attempts.ts';
import { judgePair, type PairVerdict } from '../../settlement/pair.ts';
import { canSign, spendableXlm } from '../../stellar/spendable.ts';
import { readBatch } from '../batches/progress.ts';
import type { Situation } from '../intent-state.ts';
import { backInLine, LANE_BUSY, retryLater } from '../retry.ts';
import type { Services } from '../services.ts';
import { failure, giveUpLane, moveIntent, recordIntent } from '../status.ts';
import type { UnitOfWork } from '../unit-of-work.ts';
import { unproven } from '../unproven.ts';
import { wake } from '../wake.ts';
import { recordLateLanding } from './record.ts';
import type { Snapshot } from './snapshot.ts';

// Gate 4, for an intent that has had an envelope: whether it can be built on the same pair again.

/** Null if it can. */
export async function checkPair(
  services: Services,
  { agent, intent, channelKey }: Situation,
  last: Envelope,
  { accounts, head }: Snapshot,
): Promise<PairVerdict | null> {
  const { source } = last;
  const { next, last: end } = numbersLeft(last);
  const account = accounts.get(source);
  const isOwn = source === addressOf(agent);
  const isOpen = next <= end && (!account || account.sequence < next);
  // Gate 5 fails an intent whose own account is gone.
  if (isOwn && isOpen) return null;
  const isUsable =
    account &&
    isOpen &&
    canSign(account, channelKey ?? '', 'low') &&
    spendableXlm(account, head.baseReserve) >= services.config.maxFee &&
    (await services.db.sql.$count(lanes, eq(lanes.address, source))) > 0;
  if (isUsable) return null;
  const keys = [source, isOwn ? null : channelKey, services.config.pins.recovery].flatMap((key) => key ?? []);
  return judgePair(services, intent.id, last, keys);
}

const IN_DOUBT =
  'Its sequence number can no longer be used, and the ledger’s server has not shown what took it.';

export async function settlePair(
  unit: UnitOfWork,
  pack: Pack,
  last: Envelope,
  found: PairVerdict,
): Promise<void> {
  const { locked, services } = unit;
  if (found.verdict === 'landed') return recordLateLanding(unit, found.envelope, found.transaction);
  if (found.verdict === 'pending') return retryLater(unit, pack, LANE_BUSY);
  if (found.verdict === 'unknown') {
    // A server that lags soon catches up. The lane waits no longer than that.
    if (locked.now < addSeconds(pack[0].updatedAt, services.config.claimSeconds))
      return retryLater(unit, pack, failure('sequence_moved', IN_DOUBT));
    for (const intent of pack)
      await moveIntent(unit, intent, 'dead_letter', { error: unproven(IN_DOUBT, found.hashes) });
    return;
  }
  locked.saveAttempt({ ...last, pair: 'released', replaces: replacing(last, found.hashes) });
  for (const intent of pack) {
    recordIntent(locked, intent, 'intent.sequence_released', { unpaid: found.hashes });
    // No lane serves a batch that has ended, so its rows are woken, to be cancelled.
    if (intent.batchId !== null && (await readBatch(locked, intent.batchId)).status === 'running') {
      backInLine(unit, intent, intent.error);
      continue;
    }
    // The signer honours a signed approval for one pair. It refuses a row, which is then retried in a new batch.
    const asksAgain = needsSignedApproval(services.config.approvers, intent.intent);
    giveUpLane(
      unit,
      locked.saveIntent(intent, {
        busyUntil: null,
        tries: intent.tries - 1,
        ...(asksAgain && { approvalId: null }),
      }),
    );
    unit.afterCommit(() => wake(services, intent.id));
  }
}
