import type { ApprovalRecord } from '../../db/schema/approvals.ts';
import type { Batch } from '../../db/schema/batches.ts';
import type { StoredIntent } from '../../db/schema/intents.ts';
import { drawsNeedSignatures, type PinnedApprovers } from '../../kinds/approval.ts';
import { drawsOfBatch } from '../../kinds/batch.ts';
import { planOf } from '../../kinds/kinds.ts';
import type { AgentIntent } from '../../kinds/schema.ts';

/** What an approval is for. */
export type Asked = StoredIntent | Batch;

/** Enough of it to say what is signed. */
export type Content = Pick<StoredIntent, 'id' | 'intent'> | Pick<Batch, 'head'>;

/** Undefined for a batch, whose rows are an agent's own payments and so are exempt from nothing. */
export const intentOf = (asked: Content): AgentIntent | undefined =>
  'head' in asked ? undefined : asked.intent;

export const namesOf = (asked: Asked): Pick<ApprovalRecord, 'intentId' | 'batchId' | 'intentHash'> =>
  'head' in asked
    ? { intentId: null, batchId: asked.id, intentHash: asked.hash }
    : { intentId: asked.id, batchId: null, intentHash: asked.intentHash };

export const needsSignatures = (pinned: PinnedApprovers | null, asked: Content): pinned is PinnedApprovers =>
  drawsNeedSignatures(pinned, 'head' in asked ? drawsOfBatch(asked.head) : planOf(asked.intent).draws);
