import { and, desc, eq, type SQL } from 'drizzle-orm';
import type { Failure } from '../../core/status.ts';
import { countRows, summaryOf } from '../../db/batches.ts';
import type { ActivityEvent } from '../../db/chain.ts';
import { addSeconds, one } from '../../db/database.ts';
import { approvals } from '../../db/schema/approvals.ts';
import { type Batch, batches } from '../../db/schema/batches.ts';
import { intents, type StoredIntent, UNFINISHED } from '../../db/schema/intents.ts';
import { countFailure, forgetFailures } from '../automatic-pause.ts';
import type { LockedAgent } from '../locked-agent.ts';
import type { UnitOfWork } from '../unit-of-work.ts';

// A batch follows its rows. What they do in a transaction is weighed once, at its end.

const REMIND_SECONDS = 24 * 3600;

interface Tracked {
  batch?: Batch;
  paid?: boolean;
  failed?: boolean;
}

const tracked = new WeakMap<LockedAgent, Map<string, Tracked>>();

function track(locked: LockedAgent, id: string): Tracked {
  const all = tracked.get(locked) ?? new Map<string, Tracked>();
  const entry = all.get(id) ?? {};
  tracked.set(locked, all.set(id, entry));
  return entry;
}

/** Read once in a transaction, and kept up with its changes. */
export async function readBatch(locked: LockedAgent, id: string): Promise<Batch> {
  const entry = track(locked, id);
  return (entry.batch ??= one(await locked.tx.select().from(batches).where(eq(batches.id, id))));
}

export async function saveBatch(locked: LockedAgent, id: string, changes: Partial<Batch>): Promise<Batch> {
  const saved = await locked.tx
    .update(batches)
    .set({ ...changes, updatedAt: locked.now })
    .where(eq(batches.id, id))
    .returning();
  return (track(locked, id).batch = one(saved));
}

export function recordBatch(
  locked: LockedAgent,
  batch: Batch,
  event: string,
  { error, details }: Pick<ActivityEvent, 'error' | 'details'> = {},
): void {
  const { id: batchId, hash: intentHash, decision } = batch;
  locked.record({
    event,
    intentHash,
    decision,
    error,
    details: { batchId, batch: summaryOf(batch), ...details },
  });
}

export async function withdrawApproval({ tx }: LockedAgent, { approvalId }: Batch): Promise<void> {
  if (approvalId === null) return;
  await tx
    .update(approvals)
    .set({ status: 'cancelled' })
    .where(and(eq(approvals.id, approvalId), eq(approvals.status, 'pending')));
}

/** Records its end, with what became of its rows. */
export async function closeBatch(
  locked: LockedAgent,
  id: string,
  status: Batch['status'],
  error?: Failure,
): Promise<Batch> {
  await locked.flush();
  const counts = Object.entries(await countRows(locked.tx, id)).filter(([, count]) => count > 0);
  const allCancelled = counts.every(([each]) => each === 'cancelled');
  const batch = await saveBatch(locked, id, { status: allCancelled ? 'cancelled' : status });
  recordBatch(locked, batch, `batch.${batch.status}`, {
    error,
    details: { counts: Object.fromEntries(counts) },
  });
  return batch;
}

/** From its end, as the first rows are the first to finish. */
async function hasRow({ tx }: LockedAgent, id: string, which: SQL): Promise<boolean> {
  const found = await tx
    .select({ id: intents.id })
    .from(intents)
    .where(and(eq(intents.batchId, id), which))
    .orderBy(desc(intents.batchIndex))
    .limit(1);
  return found.length > 0;
}

async function catchUp(unit: UnitOfWork, id: string): Promise<void> {
  const { locked } = unit;
  const batch = await readBatch(locked, id);
  const { paid, failed } = track(locked, id);
  if (paid) await forgetFailures(locked, batch);
  if (failed && !batch.failureCounted) {
    await saveBatch(locked, id, { failureCounted: true });
    await countFailure(unit, batch);
  }
  if (batch.status !== 'awaiting_approval' && batch.status !== 'running') return;
  await locked.flush();
  if (batch.status === 'awaiting_approval') {
    if (await hasRow(locked, id, eq(intents.status, 'awaiting_approval'))) return;
    await withdrawApproval(locked, batch);
    await saveBatch(locked, id, { status: 'running' });
  }
  if (!(await hasRow(locked, id, UNFINISHED))) await closeBatch(locked, id, 'done');
}

/** For a row that has come to rest. However many fail, a batch counts once toward the automatic pause. */
export function noteRow(unit: UnitOfWork, batchId: string, { status }: StoredIntent, failed: boolean): void {
  const entry = track(unit.locked, batchId);
  entry.paid ||= status === 'confirmed';
  entry.failed ||= failed;
  unit.beforeCommit(batchId, () => catchUp(unit, batchId));
}

/** Tells its owner that it waits for funds, at most once a day. */
export async function noteShort({ locked }: UnitOfWork, batchId: string, error: Failure): Promise<void> {
  const { shortSince } = await readBatch(locked, batchId);
  if (shortSince && addSeconds(shortSince, REMIND_SECONDS) > locked.now) return;
  recordBatch(locked, await saveBatch(locked, batchId, { shortSince: locked.now }), 'batch.waiting', {
    error,
  });
}
