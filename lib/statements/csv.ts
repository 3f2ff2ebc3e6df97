import type { Context } from 'hono';
import { splitAsset } from '../core/asset.ts';
import type { SpendReport } from '../wire/reports.ts';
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
  'reason',
  'submitted_by',
] as const;
type Row = Partial<Record<(typeof COLUMNS)[number], Cell>>;

// Two columns, because a cell that starts with a minus sign is escaped as a formula.
function lineRow({ amount, memo, approvers, txHash, intentId, submittedBy, ...plain }: StatementLine): Row {
  return {
    ...plain,
    ...(amount.startsWith('-') ? { out: amount.slice(1) } : { in: amount }),
    memo: memo && `${memo.type}:${memo.value}`,
    approvers: approvers.join(', '),
    tx_hash: txHash,
    intent_id: intentId,
    submitted_by: submittedBy,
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

/** What `continues` a file has no heading. */
export function statementsCsv(statements: Statement[], continues = false): string {
  const rows = statements.flatMap((statement) =>
    [
      ...statement.warnings.map(({ message }): Row => ({ kind: 'warning', note: message })),
      ...statement.data.flatMap((asset) => assetRows(statement, asset)),
    ].map((row): Row => ({ ...row, agent: statement.agentName, agent_id: statement.agentId })),
  );
  const cells = rows.map((row) => COLUMNS.map((column) => row[column]));
  return continues ? toCsv(cells, { bom: false }) : toCsv([[...COLUMNS], ...cells]);
}

export const csvFile = (c: Context, name: string, csv: string): Response =>
  c.body(csv, 200, {
    'content-type': 'text/csv; charset=utf-8',
    'content-disposition': `attachment; filename="purser-${name}.csv"`,
  });

export function csvReply(c: Context, statements: Statement[]): Response {
  const period = statements[0] ? `-${statements[0].from.slice(0, 10)}-${statements[0].to.slice(0, 10)}` : '';
  return csvFile(c, `statement${period}`, statementsCsv(statements));
}

/** Warnings, which are rare, come first in a column of their own. */
export function spendCsv({ columns, warnings, data }: SpendReport): string {
  const blanks = Array.from({ length: columns.length + 4 }, () => null);
  return toCsv([
    [...columns, 'asset', 'issuer', 'amount', 'count', ...(warnings.length > 0 ? ['warning'] : [])],
    ...warnings.map(({ message }) => [...blanks, message]),
    ...data.map(({ group, asset, amount, count }) => {
      const { code, issuer } = splitAsset(asset);
      const cells = [...columns.map((column) => group[column]), code, issuer, amount, count];
      return warnings.length > 0 ? [...cells, null] : cells;
    }),
  ]);
}
