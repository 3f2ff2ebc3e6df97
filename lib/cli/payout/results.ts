import { writeFile } from 'node:fs/promises';
import { format, parse } from 'node:path';
import type { Intent } from '../../client/index.ts';
import { type Cell, toCsv } from '../../core/csv.ts';

export interface Result {
  line: number;
  intent: Intent;
}

/** A spreadsheet would round a long number, and drop its leading zeros. */
const asId = (text: string | undefined): Cell => (/^(?:0\d+|\d{12,})$/.test(text ?? '') ? `'${text}` : text);

const COLUMNS: Record<string, (row: Intent) => Cell> = {
  status: (row) => row.status,
  destination: (row) => row.intent.destination,
  payee: (row) => row.intent.payee,
  amount: (row) => row.intent.amount,
  asset: (row) => row.intent.asset,
  memo: (row) => asId(row.intent.memo?.value),
  memo_type: (row) => row.intent.memo?.type,
  reference: (row) => asId(row.intent.reference),
  reason: (row) => row.intent.reason,
  error: (row) => row.error && `${row.error.code}: ${row.error.message}`,
  transaction: (row) => (row.status === 'confirmed' ? row.txHash : null),
  intent: (row) => row.id,
  batch: (row) => row.batchId,
};

/** Named for its payout, so that next week's does not replace it. */
export function resultsPath(file: string, reference: string): string {
  const { dir, name } = parse(file);
  return format({ dir, name: `${name}.${reference.replace(/[^\p{L}\d_-]/gu, '-')}.results`, ext: '.csv' });
}

export const writeResults = (path: string, results: Result[]): Promise<void> =>
  writeFile(
    path,
    toCsv([
      ['line', ...Object.keys(COLUMNS)],
      ...results.map(({ line, intent }) => [line, ...Object.values(COLUMNS).map((read) => read(intent))]),
    ]),
  );
