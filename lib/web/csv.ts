import { stringify } from 'csv-stringify/sync';
import { formatAmount } from '../core/amount.ts';
import { splitAsset } from '../core/asset.ts';
import { notesOf } from '../kinds/describe.ts';
import { assetsOf, type Outflow, outflowsOf } from '../kinds/outflow.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import type { StoredIntent } from '../db/schema/intents.ts';
import { reveal } from './html.ts';
import type { Listed } from '../agents/intents.ts';

export type Cell = string | number | null | undefined;

type Line = Partial<Outflow>;

/** A row for each sum that moves, so that a column of amounts holds one number in one asset. */
function linesOf(intent: AgentIntent): Line[] {
  const outflows = outflowsOf(intent);
  if (outflows.length > 0) return outflows;
  return [intent.type === 'close' ? { destination: intent.destination } : { asset: assetsOf(intent)[0] }];
}

const COLUMNS: Record<string, (stored: StoredIntent, line: Line, agentName: string) => Cell> = {
  created_at: ({ createdAt }) => createdAt.toISOString(),
  status: ({ status }) => status,
  agent: (_, __, agentName) => agentName,
  type: ({ intent }) => intent.type,
  amount: (_, { stroops }) => (stroops === undefined ? null : formatAmount(stroops)),
  asset: (_, { asset }) => asset && splitAsset(asset).code,
  issuer: (_, { asset }) => asset && splitAsset(asset).issuer,
  payee: (_, { payee }) => payee,
  destination: (_, { destination }) => destination,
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
  contract: ({ intent }) => ('contractId' in intent ? intent.contractId : null),
  function: ({ intent }) => (intent.type === 'contract_call' ? intent.function : null),
  resource: ({ intent }) => (intent.type === 'x402' ? intent.resource : null),
};

/** On one line and trimmed, so that a formula cannot hide behind a space or a line break. */
const asText = (cell: Cell): string =>
  reveal(String(cell ?? ''))
    .replace(/[\t\n]/g, ' ')
    .trim();

export const toCsv = (rows: Cell[][]): string =>
  stringify(
    rows.map((row) => row.map(asText)),
    { bom: true, quoted: true, escape_formulas: true, record_delimiter: 'windows' },
  );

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
