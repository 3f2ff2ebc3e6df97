import type { Approval, BatchReview } from '../client/index.ts';
import { describeBatch } from '../wire/batches.ts';
import { shortAsset } from './intent-text.ts';
import { type Columns, fields, indent, quoted, table } from './text.ts';

const MAX_SHOWN = 10;

export function some<Row>(heading: string, rows: Row[], columns: Columns<Row>): string[] {
  if (rows.length === 0) return [];
  const more = rows.length > MAX_SHOWN ? [`and ${rows.length - MAX_SHOWN} more: --json lists them`] : [];
  return ['', heading, ...indent([...table(rows.slice(0, MAX_SHOWN), columns), ...more])];
}

/** `place` is the column that says which row is meant. */
export function reviewLines(
  { shortfalls, failing, warnings, largest, unchecked }: BatchReview,
  place: Columns<{ index: number }> = { row: ({ index }) => index + 1 },
): string[] {
  const columns: Columns<BatchReview['largest'][number]> = {
    ...place,
    amount: ({ amount, asset }) => `${amount} ${shortAsset(asset)}`,
    to: ({ payee, destination }) => quoted(payee) ?? destination,
  };
  // In a first payout every payee is new, which must not bury the rest.
  const isNew = ({ code }: { code: string }): boolean => code === 'first_payment';
  const graver = warnings.filter((each) => !isNew(each));
  return [
    ...some('Short of funds, so it would pay what it can and wait:', shortfalls, {
      short: (each) => each.short,
      needed: (each) => each.needed,
      available: (each) => each.available,
      asset: (each) => shortAsset(each.asset),
    }),
    ...some('Would fail:', failing, { ...place, why: (each) => each.detail }),
    ...some('Unusual:', graver, { ...columns, why: (each) => each.detail }),
    ...some('Never paid before:', warnings.filter(isNew), columns),
    ...some('Largest:', largest, columns),
    ...(unchecked > 0 ? ['', `Rows that could not be checked on the ledger: ${unchecked}.`] : []),
  ];
}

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
