import { stringify } from 'csv-stringify/sync';
import { reveal } from './reveal.ts';

export type Cell = string | number | null | undefined;

/** On one line and trimmed, so that a formula cannot hide behind a space or a line break. */
const asText = (cell: Cell): string =>
  reveal(String(cell ?? ''))
    .replace(/[\t\n]/g, ' ')
    .trim();

export const toCsv = (rows: Cell[][], { bom = true } = {}): string =>
  stringify(
    rows.map((row) => row.map(asText)),
    { bom, quoted: true, escape_formulas: true, record_delimiter: 'windows' },
  );
