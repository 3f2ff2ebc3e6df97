import { and, eq, isNotNull } from 'drizzle-orm';
import { LONGEST_DELAY_SECONDS, secondsToNextLook } from '../core/backoff.ts';
import type { Failure } from '../core/status.ts';
import { addSeconds } from '../db/database.ts';
import { batches } from '../db/schema/batches.ts';
import type { Pack, StoredIntent } from '../db/schema/intents.ts';
import { keptPair } from '../settlement/attempts.ts';
import { ROW_WAIT_SECONDS } from '../settlement/lanes.ts';
import { noteShort } from './batches/progress.ts';
import { failure, giveUpLane } from './status.ts';
import type { UnitOfWork } from './unit-of-work.ts';
import { handOutLanes, wake } from './wake.ts';

const FIRST_DELAY_SECONDS = 0.25;
const LEDGER_SECONDS = 5;

export const LANE_BUSY = failure(
  'payments_in_flight',
  'Another payment has the lane that it must be built on again.',
);

export const AWAITING_CHANNEL = failure(
  'payments_in_flight',
  'The agent’s funder cannot pay the fee, so it waits for a channel.',
);

export const AWAITING_FUNDS = 'awaiting_funds';

/** An intent that keeps its pair keeps that lane too, so that nothing else of ours is signed for the pair. */
export function leaveLane(unit: UnitOfWork, intent: StoredIntent): void {
  const { attempt, lane } = unit.locked.stateOf(intent.id);
  if (!lane || lane.address !== keptPair(attempt)?.source) giveUpLane(unit, intent);
}

/** Whether it is a batch's row that any lane may take, in any pack. */
export const isLooseRow = ({ locked }: UnitOfWork, { id, batchId }: StoredIntent): boolean =>
  batchId !== null && !keptPair(locked.stateOf(id).attempt);

/** For a loose row. However long the trouble lasts, it becomes no dead letter: a batch can be cancelled as one. */
export function backInLine(unit: UnitOfWork, row: StoredIntent, error: Failure | null): void {
  const { locked, services } = unit;
  locked.saveIntent(row, {
    error,
    tries: Math.min(row.tries, services.config.maxAttempts - 1),
    waitingForLane: true,
    busyUntil: null,
    dueAt: addSeconds(locked.now, ROW_WAIT_SECONDS),
  });
  giveUpLane(unit, row);
}

/** Or its next rows would take the lane at once, and meet the same trouble. */
export async function restBatch(
  { locked }: UnitOfWork,
  { batchId }: StoredIntent,
  seconds: number,
): Promise<void> {
  // Early, so that a delayed message is not turned away when the queue's clock runs ahead of ours.
  const restUntil = addSeconds(locked.now, seconds * 0.9);
  await locked.tx
    .update(batches)
    .set({ restUntil })
    .where(eq(batches.id, batchId ?? ''));
}

export async function endRest(unit: UnitOfWork, { batchId }: StoredIntent): Promise<void> {
  if (batchId === null) return;
  const ended = await unit.locked.tx
    .update(batches)
    .set({ restUntil: null })
    .where(and(eq(batches.id, batchId), isNotNull(batches.restUntil)))
    .returning({ id: batches.id });
  if (ended.length > 0) unit.afterCommit(() => handOutLanes(unit.services), 'lanes');
}

function delayOf({ locked, services }: UnitOfWork, lead: StoredIntent, { code }: Failure): number {
  if (code === AWAITING_FUNDS) return services.config.claimSeconds;
  if (code !== 'payments_in_flight')
    return Math.min(FIRST_DELAY_SECONDS * 2 ** (lead.tries - 1), LONGEST_DELAY_SECONDS);
  const waited = secondsToNextLook((locked.now.getTime() - lead.updatedAt.getTime()) / 1000);
  // Nothing wakes a batch when the payments ahead of it end.
  return lead.batchId === null ? waited : Math.min(waited, LEDGER_SECONDS);
}

/** Puts a queued pack aside. Waiting behind our own payments, or for funds, uses up no try. */
export async function retryLater(unit: UnitOfWork, pack: Pack, error: Failure): Promise<void> {
  const { locked, services } = unit;
  const [lead] = pack;
  const delay = delayOf(unit, lead, error);
  const isFree = error.code === 'payments_in_flight' || error.code === AWAITING_FUNDS;
  const tries = Math.max(lead.tries - Number(isFree), 0);
  unit.afterCommit(async () =>
    services.log.info('intent_delayed', {
      requestId: lead.requestId,
      intentId: lead.id,
      code: error.code,
      attempts: lead.tries,
    }),
  );
  if (isLooseRow(unit, lead)) {
    for (const row of pack) backInLine(unit, { ...row, tries }, error);
    if (error.code === AWAITING_FUNDS) await noteShort(unit, lead.batchId ?? '', error);
    unit.afterCommit(() => wake(services, lead.id, delay), `rest ${lead.batchId}`);
    return restBatch(unit, lead, delay);
  }
  for (const intent of pack) {
    locked.saveIntent(intent, {
      error,
      tries,
      // Half, so that the delayed message is not turned away when the queue's clock runs ahead of ours.
      busyUntil: addSeconds(locked.now, delay / 2),
      dueAt: addSeconds(locked.now, delay + services.config.claimSeconds),
    });
    leaveLane(unit, intent);
  }
  unit.afterCommit(() => wake(services, lead.id, delay));
}
