import type { Approval } from '../client/index.ts';
import { validUntil } from '../kinds/approval.ts';
import { batchApprovalMessage, batchHash, batchTree } from '../kinds/batch.ts';
import { intentHash, payerOf } from '../kinds/bound.ts';
import { describeBatch } from '../wire/batches.ts';
import { reviewLines } from './batch-text.ts';
import { CommandError } from './exit.ts';
import type { Session } from './session.ts';
import { fields, quoted } from './text.ts';

export function describeBatchApproval({
  batch,
  batchId,
  agentId,
  intentHash: hash,
  review,
  wouldFail,
}: Approval): string[] {
  return [
    ...fields({
      Batch: batchId,
      Agent: agentId,
      Pays: batch && describeBatch(batch, (asset) => asset),
      Reference: quoted(batch?.reference),
      'The agent says': quoted(batch?.reason),
      Hash: hash,
      'As things stand': wouldFail?.message,
    }),
    ...(review ? reviewLines(review) : []),
  ];
}

/** As for one payment, the message is rebuilt: from every row, and it must give the totals that were shown. */
export async function checkedBatchMessage(
  { client }: Session,
  approval: Approval,
  network: string,
): Promise<string> {
  const { contentOf } = await import('./signing.ts');
  const { agentId, batch, batchId = '' } = approval;
  const agentAddress = approval.agentAddress ?? '';
  const rows = [];
  for await (const row of client.batches.intents(batchId)) {
    const bound = { network, agentId, agentAddress, intentId: row.id, intent: contentOf(row) };
    rows.push({ ...bound, intentHash: intentHash(bound) });
  }
  const { head } = batchTree({ network, batchId, payer: rows[0] ? payerOf(rows[0]) : '' }, rows);
  const message = batchApprovalMessage(head, validUntil(new Date(approval.expiresAt)));
  const asShown =
    head.count === batch?.count && head.totals.every(({ asset, amount }) => batch.totals[asset] === amount);
  if (!asShown || message !== approval.message || batchHash(head) !== approval.intentHash)
    throw new CommandError(
      'The message to sign does not match the batch that was shown. Nothing was signed.',
    );
  return message;
}
