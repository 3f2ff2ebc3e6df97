import * as z from 'zod';
import { addressSchema } from '../core/address.ts';
import { formatAmount } from '../core/amount.ts';
import { assetSchema } from '../core/asset.ts';
import { hashOf, sha256 } from '../core/hash.ts';
import { hashSchema, idSchema } from '../core/text.ts';
import { planOf } from './kinds.ts';
import type { AgentIntent } from './schema.ts';

// A batch's rows are the leaves of a Merkle sum tree. Each node commits to what its two halves draw, so rows that are
// proved against one head can never add up to more than the totals that its approver read.

export const MAX_BATCH_ROWS = 5000;

/** What a batch's hash commits to. */
export const batchHeadSchema = z.strictObject({
  network: z.string().max(200),
  payer: addressSchema,
  batchId: idSchema,
  count: z.int().min(1).max(MAX_BATCH_ROWS),
  /** The most that its rows draw, in the order of the assets' names. */
  totals: z.array(z.strictObject({ asset: assetSchema, amount: z.string().regex(/^\d{1,16}\.\d{7}$/) })),
  root: hashSchema,
});
export type BatchHead = z.output<typeof batchHeadSchema>;

/** The nodes beside the proved rows' paths, from left to right. Each is a hash, then stroops for each total. */
export const batchProofSchema = z.array(z.string().regex(/^[0-9a-f]{64}(?: \d{1,23})*$/)).max(MAX_BATCH_ROWS);

export interface BatchRow {
  intentHash: string;
  intent: AgentIntent;
}

export interface BatchTree {
  head: BatchHead;
  /** One proof for all the rows at these places, which count from 0. */
  prove: (places: readonly number[]) => string[];
}

export const batchHash = (head: BatchHead): string => hashOf('purser/batch/1', head);

/** Stroops, by asset. */
export const drawsOfBatch = ({ totals }: Pick<BatchHead, 'totals'>): Map<string, bigint> =>
  new Map(totals.map(({ asset, amount }) => [asset, BigInt(amount.replace('.', ''))]));

const leafOf = ({ intentHash, intent }: BatchRow, assets: readonly string[]): string =>
  [intentHash, ...assets.map((asset) => planOf(intent).draws.get(asset) ?? 0n)].join(' ');

function parentOf(left: string, right: string): string {
  const others = right.split(' ').slice(1);
  const sums = left
    .split(' ')
    .slice(1)
    .map((stroops, place) => BigInt(stroops) + BigInt(others[place] ?? 0));
  return [sha256(`purser/batch-node/1\n${left}\n${right}`), ...sums].join(' ');
}

/** Works out the node over rows `from` up to `to`, going down only where `known` has no answer. */
function fold(
  from: number,
  to: number,
  known: (from: number, to: number) => string | undefined,
  keep?: Map<string, string>,
): string {
  const middle = Math.ceil((from + to) / 2);
  const node = known(from, to) ?? parentOf(fold(from, middle, known, keep), fold(middle, to, known, keep));
  keep?.set(`${from}-${to}`, node);
  return node;
}

const holdsAny = (places: readonly number[], from: number, to: number): boolean =>
  places.some((place) => place >= from && place < to);

/** The rows are all of the batch's, in order. */
export function batchTree(
  { network, payer, batchId }: Pick<BatchHead, 'network' | 'payer' | 'batchId'>,
  rows: readonly BatchRow[],
): BatchTree {
  const count = rows.length;
  if (count === 0) throw new RangeError('A batch has at least one row.');
  const assets = [...new Set(rows.flatMap(({ intent }) => [...planOf(intent).draws.keys()]))].toSorted();
  const leaves = rows.map((row) => leafOf(row, assets));
  const nodes = new Map<string, string>();
  const [root = '', ...sums] = fold(
    0,
    count,
    (from, to) => (to - from === 1 ? leaves[from] : undefined),
    nodes,
  ).split(' ');
  const totals = assets.map((asset, place) => ({ asset, amount: formatAmount(BigInt(sums[place] ?? 0)) }));

  function prove(places: readonly number[]): string[] {
    const proof: string[] = [];
    fold(0, count, (from, to) => {
      const node = nodes.get(`${from}-${to}`) ?? '';
      if (holdsAny(places, from, to)) return to - from === 1 ? node : undefined;
      proof.push(node);
      return node;
    });
    return proof;
  }
  return { head: { network, payer, batchId, count, totals, root }, prove };
}

/** Whether each row is at its place in the batch. The caller has checked each row's hash against its intent. */
export function provesRows(
  head: BatchHead,
  rows: readonly (BatchRow & { place: number })[],
  proof: readonly string[],
): boolean {
  const totals = drawsOfBatch(head);
  const assets = [...totals.keys()];
  const leaves = new Map(rows.map((row) => [row.place, leafOf(row, assets)]));
  const places = [...leaves.keys()];
  const fits =
    places.length === rows.length &&
    places.every((place) => place >= 0 && place < head.count) &&
    rows.every(({ intent }) => [...planOf(intent).draws.keys()].every((asset) => totals.has(asset))) &&
    proof.every((node) => node.split(' ').length === assets.length + 1);
  if (!fits) return false;

  let used = 0;
  const root = fold(0, head.count, (from, to) => {
    if (!holdsAny(places, from, to)) return proof[used++] ?? '';
    return to - from === 1 ? leaves.get(from) : undefined;
  });
  return used === proof.length && root === [head.root, ...totals.values()].join(' ');
}

/** What an approver signs for a whole batch. */
export const batchApprovalMessage = (head: BatchHead, until: string): string =>
  [
    'Purser approval',
    `Pay: a batch of ${head.count} ${head.count === 1 ? 'payment' : 'payments'}`,
    ...head.totals.map(({ asset, amount }) => `Total: ${amount} ${asset}`),
    `From: ${head.payer}`,
    `Network: ${head.network}`,
    `Valid until: ${until}`,
    `Batch hash: ${batchHash(head)}`,
  ].join('\n');
