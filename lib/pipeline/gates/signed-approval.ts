import { eq } from 'drizzle-orm';
import { LRUCache } from 'lru-cache';
import { findApproval } from '../../db/approvals.ts';
import { findBatch } from '../../db/batches.ts';
import type { Sql } from '../../db/database.ts';
import type { Batch } from '../../db/schema/batches.ts';
import { intents, type Pack } from '../../db/schema/intents.ts';
import { drawsNeedSignatures, validUntil } from '../../kinds/approval.ts';
import { type BatchTree, batchTree, drawsOfBatch } from '../../kinds/batch.ts';
import { planOf } from '../../kinds/kinds.ts';
import type { SigningRequest } from '../../queue/messages.ts';
import { signaturesOf } from '../approvals/signed-approvals.ts';
import type { Services } from '../services.ts';

// Gate 6: what shows the signer that its pinned approvers have agreed to a pack.

/** By the batch's hash. Each pack needs the whole tree, and it never changes. */
const trees = new LRUCache<string, BatchTree, { db: Sql; batch: Batch }>({
  max: 4,
  ignoreFetchAbort: true,
  async fetchMethod(_, __, { context: { db, batch } }) {
    const rows = await db
      .select({ intentHash: intents.intentHash, intent: intents.intent })
      .from(intents)
      .where(eq(intents.batchId, batch.id))
      .orderBy(intents.batchIndex);
    return batchTree(batch.head, rows);
  },
});

export async function signedApprovalOf(
  { db, config: { approvers } }: Services,
  pack: Pack,
): Promise<Pick<SigningRequest, 'approval' | 'batch'>> {
  const [{ intent, batchId, approvalId }] = pack;
  const batch = approvers && batchId !== null ? await findBatch(db.sql, batchId) : undefined;
  const draws = batch ? drawsOfBatch(batch.head) : planOf(intent).draws;
  const found = drawsNeedSignatures(approvers, draws) && (await findApproval(db.sql, approvalId));
  if (!found) return {};
  const approval = { validUntil: validUntil(found.expiresAt), signatures: signaturesOf(found) };
  if (!batch) return { approval };
  const tree = await trees.forceFetch(batch.hash, { context: { db: db.sql, batch } });
  const places = pack.map(({ batchIndex }) => batchIndex ?? 0);
  return { approval, batch: { head: batch.head, places, proof: tree.prove(places) } };
}
