import { appendFileSync, mkdirSync, readFileSync, statSync, truncateSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Applied } from './apply.ts';
import type { Account, Pool } from './entries.ts';

/** A number is an empty ledger: the seconds since the one before. */
export type JournalEvent =
  | number
  | { type: 'genesis'; passphrase: string; closeTime: number; account: Account }
  | { type: 'ledger'; closeTime: number; transactions: Applied[] }
  | { type: 'skipped'; closeTime: number; count: number }
  | { type: 'funded'; account: Account }
  | { type: 'pooled'; pool: Pool };

const NEWLINE = 0x0a;
const GENESIS_START = '{"type":"genesis"';
const BIGINT_FIELDS = new Set([
  'balance',
  'buying',
  'selling',
  'limit',
  'sequence',
  'feeCharged',
  'feeBid',
  'nonRefundable',
  'refundable',
  'rent',
  'refund',
  'offerId',
  'amount',
  'reserveA',
  'reserveB',
  'shares',
]);

const encode = (event: JournalEvent): string =>
  JSON.stringify(event, (_, value: unknown) => (typeof value === 'bigint' ? String(value) : value));

const decode = (line: string): JournalEvent =>
  JSON.parse(line, (field, value: unknown) =>
    BIGINT_FIELDS.has(field) && typeof value === 'string' ? BigInt(value) : value,
  ) as JournalEvent;

/** Replays the file, one JSON event a line, and returns the function that appends to it. */
export function openJournal(
  file: string,
  replay: (event: JournalEvent) => void,
): (event: JournalEvent) => void {
  mkdirSync(dirname(file), { recursive: true });
  const bytes = readFileSync(file, { flag: 'a+' });
  if (!GENESIS_START.startsWith(bytes.toString('utf8', 0, GENESIS_START.length))) {
    throw new Error(`${file} is not a sandbox state file.`);
  }
  let size = 0;
  for (let line = 1, end; (end = bytes.indexOf(NEWLINE, size)) !== -1; line++, size = end + 1) {
    try {
      replay(decode(bytes.toString('utf8', size, end)));
    } catch (cause) {
      throw new Error(`Cannot read line ${line} of ${file}: ${(cause as Error).message}`, { cause });
    }
  }
  // A line without its newline was cut short by a crash, so nobody was told of it.
  truncateSync(file, size);

  return (event) => {
    if (statSync(file).size !== size) throw new Error(`Another process has written to ${file}.`);
    const line = Buffer.from(`${encode(event)}\n`);
    try {
      appendFileSync(file, line);
    } catch (error) {
      truncateSync(file, size);
      throw error;
    }
    size += line.length;
  };
}
