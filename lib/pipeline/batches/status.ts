import { and, eq, inArray, sql } from 'drizzle-orm';
import type { Failure, IntentStatus } from '../../core/status.ts';
import { addSeconds } from '../../db/database.ts';
import type { IntentChanges } from '../../db/intents.ts';
import type { Batch } from '../../db/schema/batches.ts';
import { intents, type StoredIntent } from '../../db/schema/intents.ts';
import { ROW_WAIT_SECONDS } from '../../settlement/lanes.ts';
import { type Move, moveIntent } from '../status.ts';
import type { UnitOfWork } from '../unit-of-work.ts';
import { UNPROVEN } from '../unproven.ts';
import { handOutLanes } from '../wake.ts';
import { closeBatch, recordBatch, saveBatch, withdrawApproval } from './progress.ts';

// What happens to all of a batch's rows at once.

/** Moves each row that has one of the statuses in `from`, unless it may have been paid. */
export async function moveRows(
  unit: UnitOfWork,
  { id }: Batch,
  from: IntentStatus[],
  to: IntentStatus,
  move: Move | ((row: StoredIntent) => Move),
): Promise<void> {
  const { locked } = unit;
  await locked.flush();
  const found = await locked.tx
    .select({ id: intents.id })
    .from(intents)
    .where(
      and(
        eq(intents.batchId, id),
        inArray(intents.status, from),
        sql`error ->> 'code' is distinct from ${UNPROVEN}`,
      ),
    )
    .orderBy(intents.batchIndex);
  if (found.length > 0) await locked.lockIntents(found.map((row) => row.id));
  for (const row of found.map((each) => locked.stateOf(each.id).intent))
    await moveIntent(unit, row, to, typeof move === 'function' ? move(row) : move);
}

/** Rows that may go join the line for a lane, so that none needs a message of its own. */
export function releaseRows(unit: UnitOfWork): IntentChanges {
  unit.afterCommit(() => handOutLanes(unit.services), 'lanes');
  return { waitingForLane: true, dueAt: addSeconds(unit.locked.now, ROW_WAIT_SECONDS) };
}

export async function startBatch(unit: UnitOfWork, batch: Batch): Promise<Batch> {
  const started = await saveBatch(unit.locked, batch.id, { status: 'running' });
  recordBatch(unit.locked, started, 'batch.running');
  const inLine = releaseRows(unit);
  await moveRows(unit, started, ['awaiting_approval'], 'queued', ({ id }) =>
    unit.locked.laneOf(id) ? {} : inLine,
  );
  return started;
}

/** Ends the rows that wait for its approval, which the caller ends too, and any others that it will not now sign. */
export async function refuseBatch(
  unit: UnitOfWork,
  batch: Batch,
  status: 'rejected' | 'expired',
  error: Failure,
): Promise<Batch> {
  await moveRows(unit, batch, ['awaiting_approval'], status, { error });
  await moveRows(unit, batch, ['queued', 'dead_letter'], 'cancelled', { error });
  return closeBatch(unit.locked, batch.id, status, error);
}

/** A row that has been signed goes on, but is not signed again. */
export async function cancelRows(unit: UnitOfWork, batch: Batch, error: Failure): Promise<Batch> {
  await withdrawApproval(unit.locked, batch);
  await moveRows(unit, batch, ['queued', 'awaiting_approval', 'dead_letter'], 'cancelled', { error });
  return batch.status === 'cancelled' ? batch : closeBatch(unit.locked, batch.id, 'cancelled', error);
}
