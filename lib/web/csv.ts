import { formatAmount } from '../core/amount.ts';
import { splitAsset } from '../core/asset.ts';
import { notesOf, planOf, wordsOf } from '../kinds/kinds.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import type { Leg } from '../kinds/plan.ts';
import type { StoredIntent } from '../db/schema/intents.ts';
import type { Listed } from '../agents/intents.ts';
import { type Cell, toCsv } from '../core/csv.ts';

type Line = Partial<Leg>;

/** A row for each sum that moves, so that a column of amounts holds one number in one asset. */
function linesOf(intent: AgentIntent): readonly Line[] {
  const { legs, toTreasury, assets } = planOf(intent);
  if (legs.length > 0) return legs;
  return [toTreasury.length > 0 ? { to: toTreasury[0] } : { asset: assets[0] }];
}

const COLUMNS: Record<string, (stored: StoredIntent, line: Line, agentName: string) => Cell> = {
  created_at: ({ createdAt }) => createdAt.toISOString(),
  status: ({ status }) => status,
  agent: (_, __, agentName) => agentName,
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
  fee_xlm: ({ fee }) => (fee === null ? null : formatAmount(fee)),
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
};

export const intentsCsv = (listed: Listed[]): string =>
  toCsv([
    Object.keys(COLUMNS),
    ...listed.flatMap(({ stored, agentName }) =>
      linesOf(stored.intent).map((line, index) => {
        // The fee was paid once.
        const once = index === 0 ? stored : { ...stored, fee: null };
        return Object.values(COLUMNS).map((read) => read(once, line, agentName));
      }),
    ),
  ]);
