import { toStroops } from '../../core/amount.ts';
import type { Failure } from '../../core/status.ts';
import type { Batch } from '../../db/schema/batches.ts';
import { drawsOfBatch } from '../../kinds/batch.ts';
import type { Decision } from '../../policy/decision.ts';
import { needsSignatures } from '../approvals/asked.ts';
import { takeTurnToAsk } from '../approvals/attention.ts';
import { isApproved, openApproval } from '../approvals/open.ts';
import { failure } from '../status.ts';
import type { UnitOfWork } from '../unit-of-work.ts';
import { readBatch, recordBatch, saveBatch } from './progress.ts';
import { cancelRows, moveRows } from './status.ts';

// Gate 3 for a row is gate 3 for its batch.

/** By the batch as one transaction read it, so that a thousand rows cost one count of the votes. */
const counted = new WeakMap<Batch, Promise<boolean>>();

async function needsPerson({ locked, services }: UnitOfWork, batch: Batch): Promise<boolean> {
  if (batch.decision.result !== 'allow' || needsSignatures(services.config.approvers, batch)) return true;
  const { limits } = await locked.policy();
  return [...drawsOfBatch(batch.head)].some(([asset, total]) => {
    const threshold = limits[asset]?.approvalThreshold;
    return threshold !== undefined && total >= toStroops(threshold);
  });
}

/** `decision` is today's on the row alone. */
export async function isRowAuthorised(
  unit: UnitOfWork,
  batchId: string,
  decision: Decision,
): Promise<boolean> {
  const batch = await readBatch(unit.locked, batchId);
  if (batch.status !== 'running' || decision.result === 'deny') return false;
  if (decision.result === 'allow' && !(await needsPerson(unit, batch))) return true;
  const approved = counted.get(batch) ?? isApproved(unit, batch);
  counted.set(batch, approved);
  return approved;
}

/** `wouldFail` goes into the message that asks. */
export async function openBatchApproval(
  unit: UnitOfWork,
  batch: Batch,
  wouldFail: Failure | null,
): Promise<Batch> {
  const { locked } = unit;
  const approvalId = await openApproval(unit, batch);
  const { decision } = batch;
  const asked = await saveBatch(locked, batch.id, { status: 'awaiting_approval', approvalId, decision });
  recordBatch(locked, asked, 'batch.awaiting_approval', { error: wouldFail, details: { approvalId } });
  return asked;
}

/** For a row that is not authorised: every queued row of its batch waits for one approval. */
export async function askForBatch(unit: UnitOfWork, batchId: string, { rule }: Decision): Promise<void> {
  const { locked } = unit;
  let batch = await readBatch(locked, batchId);
  if (batch.status !== 'running' && batch.status !== 'awaiting_approval') {
    const error = failure('cancelled', `Its batch is ${batch.status}.`);
    return moveRows(unit, batch, ['queued'], 'cancelled', { error });
  }
  if (batch.status === 'running') {
    await locked.flush();
    const refusal = await takeTurnToAsk(locked);
    if (refusal) {
      await cancelRows(unit, batch, failure(refusal.code, refusal.message));
      return;
    }
    const decision: Decision = {
      result: 'requires_approval',
      rule: rule ?? batch.decision.rule ?? 'approval_threshold',
      policyVersion: locked.agent.policyVersion,
    };
    batch = await openBatchApproval(unit, { ...batch, decision }, null);
  }
  const { approvalId, decision } = batch;
  await moveRows(unit, batch, ['queued'], 'awaiting_approval', {
    approvalId,
    decision,
    error: null,
    tries: 0,
  });
}
