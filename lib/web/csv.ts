import { formatAmount } from '../core/amount.ts';
import { splitAsset } from '../core/asset.ts';
import { notesOf, planOf, wordsOf } from '../kinds/kinds.ts';
import type { Leg } from '../kinds/plan.ts';
import type { Described } from '../agents/described.ts';
import { type Cell, toCsv } from '../core/csv.ts';

type Line = Partial<Leg>;

/** A row for each sum that moves, so that a column of amounts holds one number in one asset. */
function linesOf({ shown, swept }: Described): readonly Line[] {
  const {
    legs,
    toTreasury: [to],
    assets,
  } = planOf(shown);
  if (legs.length > 0) return legs;
  if (swept.length > 0) return swept.map(({ asset, amount }) => ({ to, asset, maxOut: amount }));
  return [to ? { to } : { asset: assets[0] }];
}

type Entry = Described['stored'] & Pick<Described, 'agent' | 'feePaidBy'>;

/** The agent's fees and others' are apart, so that the first add up to its statement's. */
const feeOf =
  (payer: Described['feePaidBy']) =>
  ({ fee, feePaidBy }: Entry): Cell =>
    fee && feePaidBy === payer ? formatAmount(fee) : null;

const COLUMNS: Record<string, (entry: Entry, line: Line) => Cell> = {
  created_at: ({ createdAt }) => createdAt.toISOString(),
  status: ({ status }) => status,
  agent: ({ agent }) => agent.name,
  type: ({ intent }) => intent.type,
  amount: ({ cost }, { maxOut }) => (maxOut === undefined ? null : formatAmount(cost ?? maxOut)),
  asset: (_, { asset }) => asset && splitAsset(asset).code,
  issuer: (_, { asset }) => asset && splitAsset(asset).issuer,
  payee: (_, { payee }) => payee,
  destination: (_, { to }) => to,
  // With its type in front, a spreadsheet does not round a long memo id as a number.
  memo: (_, { memo }) => memo && `${memo.type}:${memo.value}`,
  reference: ({ reference }) => reference,
  reason: ({ intent }) => notesOf(intent).reason,
  fee_xlm: feeOf('agent'),
  submitted_by: ({ submittedBy }) => submittedBy,
  error: ({ error }) => error?.message,
  updated_at: ({ updatedAt }) => updatedAt.toISOString(),
  ledger: ({ ledger }) => ledger,
  tx_hash: ({ txHash }) => txHash,
  intent_id: ({ id }) => id,
  agent_id: ({ agentId }) => agentId,
  movement: (_, { kind }) => (kind === 'approve' ? 'allowance' : kind),
  contract: ({ intent }) => planOf(intent).operations.find((each) => 'contractId' in each)?.contractId,
  function: ({ intent }) => planOf(intent).call?.function,
  resource: ({ intent }) => wordsOf(intent).sellerSays,
  fee_paid_by: ({ feePaidBy }) => feePaidBy,
  channel_fee_xlm: feeOf('channel'),
  funder_fee_xlm: feeOf('funder'),
  batch_id: ({ batchId }) => batchId,
};

export const intentsCsv = (all: Described[]): string =>
  toCsv([
    Object.keys(COLUMNS),
    ...all.flatMap((described) =>
      linesOf(described).map((line, index) => {
        const { stored, agent, feePaidBy } = described;
        // The fee was paid once.
        const entry = { ...stored, agent, feePaidBy: index === 0 ? feePaidBy : null };
        return Object.values(COLUMNS).map((read) => read(entry, line));
      }),
    ),
  ]);
