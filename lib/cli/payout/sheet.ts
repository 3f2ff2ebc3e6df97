import { CsvError, parse } from 'csv-parse/sync';
import { CommandError } from '../exit.ts';
import { quoted } from '../text.ts';
import { lineError } from '../yaml.ts';

// A spreadsheet's text, as cells under the names that a payout knows.

/** Each column's headings. Where a file has several, the first is read. */
const HEADINGS = {
  destination: ['destination', 'stellaraddress', 'walletaddress', 'wallet', 'address', 'recipient', 'payee'],
  amount: ['amount'],
  asset: ['asset', 'currency'],
  memo: ['memo'],
  memo_type: ['memotype'],
  reference: ['reference'],
  reason: ['reason'],
};
export type Column = keyof typeof HEADINGS;

/** Left unread, such a column would send money without its memo, in another asset, or twice. */
const TOO_CLOSE =
  /memo(?!r)|^m(?:em+o?|eno|oem|meo)s?$|^(?:destination)?tag$|ass?ets?|curr?enc|token|^coin$|issuer|^ref(?:$|no|er)/;
const DELIMITERS = [',', ';', '\t', '|'];
const MAX_TITLE_LINES = 20;
const HAS_ADDRESS = /\b[GMC][A-Z2-7]{55}/;
const PADDING = /^[\s\p{Cf}]+|(?<![\s\p{Cf}])[\s\p{Cf}]+$/gu;

export interface SheetRow {
  line: number;
  cells: Partial<Record<Column, string>>;
  /** Why its cells may not be under the right headings. */
  fault: string | undefined;
}

export interface Sheet {
  rows: SheetRow[];
  /** The headings of the columns that were not read. */
  ignored: string[];
}

const keyOf = (heading: string): string => heading.toLowerCase().replace(/[^\p{L}\d]/gu, '');

function findHeader(path: string, lines: string[]): { skipped: number; delimiter: string } {
  for (const [skipped, line] of lines.slice(0, MAX_TITLE_LINES).entries()) {
    const delimiter = DELIMITERS.find((each) => {
      const keys = line.split(each).map(keyOf);
      return keys.includes('amount') && HEADINGS.destination.some((key) => keys.includes(key));
    });
    if (delimiter) return { skipped, delimiter };
    if (HAS_ADDRESS.test(line)) break;
  }
  throw new CommandError(
    `${path}: needs a row of headings above its payments, with "destination" and "amount".`,
  );
}

function readRecords(path: string, text: string): { line: number; cells: string[] }[] {
  const lines = text.split('\n');
  const { skipped, delimiter } = findHeader(path, lines);
  const records: ReturnType<typeof readRecords> = [];
  let line = skipped + 1;
  try {
    parse(lines.slice(skipped).join('\n'), {
      delimiter,
      ltrim: delimiter !== '\t',
      relax_column_count: true,
      relax_quotes: true,
      on_record(record: string[], info) {
        const cells = record.map((cell) => cell.replace(PADDING, ''));
        if (cells.some(Boolean)) records.push({ line, cells });
        line = skipped + info.lines + 1;
        return null;
      },
    });
  } catch (error) {
    throw error instanceof CsvError ? lineError(path, line, 'A quotation mark is not closed') : error;
  }
  return records;
}

/** With no quotes around it, 1,000 is two cells. */
function isSplit(amount = '', next = '', isIrregular: boolean): boolean {
  if (!/^\D{0,2}\d{1,3}$/.test(amount)) return false;
  return isIrregular ? /^\d{1,3}(?:\.\d+)?$/.test(next) : /^(?:000|\d{3}\.\d+)$/.test(next);
}

export function readSheet(path: string, text: string): Sheet {
  const [{ line: top, cells: headings } = { line: 1, cells: [] }, ...records] = readRecords(path, text);
  const keys = headings.map(keyOf);
  const places = new Map<Column, number>();
  for (const [column, names] of Object.entries(HEADINGS)) {
    const key = names.find((name) => keys.includes(name));
    if (key === undefined) continue;
    if (keys.indexOf(key) !== keys.lastIndexOf(key))
      throw lineError(path, top, `Two columns are headed "${key}"`);
    places.set(column as Column, keys.indexOf(key));
  }
  const ignored = headings.filter((heading, place) => heading && ![...places.values()].includes(place));
  const close = ignored.find((heading) => TOO_CLOSE.test(keyOf(heading)));
  if (close !== undefined) {
    const known = Object.keys(HEADINGS).join(', ');
    const advice = `Head it with one of ${known} or, to leave it out, "notes"`;
    throw lineError(path, top, `The column ${quoted(close)} would not be read. ${advice}`);
  }

  const amountAt = places.get('amount') ?? 0;
  const isRagged = records.some(({ cells }) => cells.length !== headings.length);
  function faultOf(cells: string[]): string | undefined {
    if (isSplit(cells[amountAt], cells[amountAt + 1], isRagged || !headings[amountAt + 1]))
      return `amount: ${cells[amountAt]},${cells[amountAt + 1]} may be one amount or two cells. Write the amount with a point, as in 1000.00.`;
    if (cells.slice(headings.length).some(Boolean))
      return 'It has more cells than there are headings. Put quotes around text that has a comma.';
    if (cells.some((cell) => cell.includes('\n') && HAS_ADDRESS.test(cell)))
      return 'A quotation mark takes in the rows below it.';
    return undefined;
  }
  const rows = records.map(({ line, cells }) => ({
    line,
    cells: Object.fromEntries([...places].map(([column, place]) => [column, cells[place] || undefined])),
    fault: faultOf(cells),
  }));
  return { rows, ignored };
}
