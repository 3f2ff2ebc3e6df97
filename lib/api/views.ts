import { formatAmount } from '../core/amount.ts';
import { batchesOf, intentsOf } from '../db/approvals.ts';
import { summaryOf } from '../db/batches.ts';
import type { Batch } from '../db/schema/batches.ts';
import { timingsSchema } from '../core/progress.ts';
import { currentRequestId } from '../core/trace.ts';
import { one } from '../db/database.ts';
import type { Page } from '../db/page.ts';
import type { ApprovalRecord } from '../db/schema/approvals.ts';
import type { StoredIntent } from '../db/schema/intents.ts';
import type { ApiKey } from '../db/schema/keys.ts';
import { pinOf } from '../kinds/approval.ts';
import { needsSignatures } from '../pipeline/approvals/asked.ts';
import { messageToSign } from '../pipeline/approvals/signed-approvals.ts';
import type { Services } from '../pipeline/services.ts';
import { readWaits, waitOf } from '../pipeline/waiting.ts';
import type { ApprovalView } from '../wire/approvals.ts';
import type { IntentView } from '../wire/intents.ts';
import type { KeyView } from '../wire/keys.ts';

// What clients see of a row. Fields are picked one by one, so a new column is never shown by accident.

/** Alone, it serves one that is at rest. Any other needs `readIntentView`. */
export function intentView(stored: StoredIntent, waitingFor = waitOf(stored)): IntentView {
  const {
    id,
    agentId,
    intent,
    intentHash,
    status,
    decision,
    approvalId,
    simulation,
    txHash,
    ledger,
    fee,
    error,
  } = stored;
  return {
    id,
    agentId,
    intent,
    intentHash,
    status,
    decision,
    approvalId,
    batchId: stored.batchId ?? undefined,
    batchIndex: stored.batchIndex ?? undefined,
    simulation,
    txHash,
    paymentHeader: stored.paymentHeader ?? undefined,
    cost: stored.cost === null ? undefined : formatAmount(stored.cost),
    ledger,
    fee: fee === null ? null : formatAmount(fee),
    error,
    untrustedValues: stored.untrustedValues ?? undefined,
    waitingFor,
    timings: timingsSchema.parse(stored.timings ?? {}),
    requestId: stored.requestId,
    createdAt: stored.createdAt.toISOString(),
    updatedAt: stored.updatedAt.toISOString(),
  };
}

/** A program that knows only single payments must see the whole sum, and never take one row for all. */
function aboutBatch(stored: Batch): Pick<ApprovalView, 'intent' | 'batchId' | 'batch'> {
  const batch = summaryOf(stored);
  const [total, another] = stored.head.totals;
  const intent = {
    type: 'batch',
    ...(!another && total),
    reason: batch.reason,
    reference: batch.reference,
  } as const;
  return { intent, batchId: stored.id, batch };
}

export async function readIntentView(services: Services, stored: StoredIntent): Promise<IntentView> {
  const [waitingFor] = await readWaits(services, [stored]);
  return intentView(stored, waitingFor);
}

/** The hot path: what this very request has just stored is answered with no further query. */
export const admittedView = async (services: Services, stored: StoredIntent): Promise<IntentView> =>
  stored.requestId === currentRequestId() ? intentView(stored) : readIntentView(services, stored);

export async function readIntentPage(
  services: Services,
  page: Page<StoredIntent>,
): Promise<Page<IntentView>> {
  const waits = await readWaits(services, page.data);
  return { ...page, data: page.data.map((stored, index) => intentView(stored, waits[index])) };
}

export async function approvalViews(
  { db, config }: Services,
  records: ApprovalRecord[],
): Promise<ApprovalView[]> {
  const rows = await intentsOf(db.sql, records);
  const batches = await batchesOf(db.sql, records);
  return records.map((approval) => {
    const { id, agentId, ownerId, intentId, batchId, intentHash, status, required } = approval;
    const row = one([...rows, ...batches].filter((candidate) => candidate.id === (intentId ?? batchId)));
    return {
      id,
      agentId,
      agentAddress: row.address,
      ownerId,
      intentId: row.id,
      intentHash,
      ...('head' in row ? aboutBatch(row) : { intent: row.intent }),
      status,
      required,
      votes: approval.votes.map(({ subject, decision, comment, signature, at }) => ({
        subject,
        decision,
        comment,
        signedBy: signature && pinOf(signature),
        at,
      })),
      message: messageToSign(config, { id: agentId, address: row.address }, row, approval),
      signatureRequired: needsSignatures(config.approvers, row),
      expiresAt: approval.expiresAt.toISOString(),
      createdAt: approval.createdAt.toISOString(),
    };
  });
}

export const approvalView = async (services: Services, approval: ApprovalRecord): Promise<ApprovalView> =>
  one(await approvalViews(services, [approval]));

export function keyView({ id, role, subject, agentIds, expiresAt, createdAt }: ApiKey): KeyView {
  return {
    id,
    role,
    subject,
    agentIds,
    expiresAt: expiresAt?.toISOString() ?? null,
    createdAt: createdAt.toISOString(),
  };
}
