import type { Context } from 'hono';
import { splitAsset } from '../core/asset.ts';
import type { AssetStatement, Statement, StatementLine } from '../wire/statements.ts';
import { type Cell, toCsv } from '../core/csv.ts';

const COLUMNS = [
  'time',
  'agent',
  'asset',
  'issuer',
  'kind',
  'in',
  'out',
  'balance',
  'payee',
  'counterparty',
  'memo',
  'reference',
  'approvers',
  'note',
  'ledger',
  'tx_hash',
  'intent_id',
  'agent_id',
  'held_by',
] as const;
type Row = Partial<Record<(typeof COLUMNS)[number], Cell>>;

// Two columns, because a cell that starts with a minus sign is escaped as a formula.
function lineRow({ amount, memo, approvers, txHash, intentId, ...plain }: StatementLine): Row {
  return {
    ...plain,
    ...(amount.startsWith('-') ? { out: amount.slice(1) } : { in: amount }),
    memo: memo && `${memo.type}:${memo.value}`,
    approvers: approvers.join(', '),
    tx_hash: txHash,
    intent_id: intentId,
  };
}

function assetRows(
  { from, to }: Statement,
  { asset, heldBy, opening, closing, lines }: AssetStatement,
): Row[] {
  const { code, issuer } = splitAsset(asset);
  return [
    { time: from, kind: 'opening', balance: opening },
    ...lines.map(lineRow),
    { time: to, kind: 'closing', balance: closing },
  ].map((row) => ({ ...row, asset: code, issuer, held_by: heldBy }));
}

export function statementsCsv(statements: Statement[]): string {
  const rows = statements.flatMap((statement) =>
    [
      ...statement.warnings.map(({ message }): Row => ({ kind: 'warning', note: message })),
      ...statement.data.flatMap((asset) => assetRows(statement, asset)),
    ].map((row): Row => ({ ...row, agent: statement.agentName, agent_id: statement.agentId })),
  );
  return toCsv([[...COLUMNS], ...rows.map((row) => COLUMNS.map((column) => row[column]))]);
}

export function csvReply(c: Context, statements: Statement[]): Response {
  const period = statements[0] ? `-${statements[0].from.slice(0, 10)}-${statements[0].to.slice(0, 10)}` : '';
  return c.body(statementsCsv(statements), 200, {
    'content-type': 'text/csv; charset=utf-8',
    'content-disposition': `attachment; filename="purser-statement${period}.csv"`,
  });
}
