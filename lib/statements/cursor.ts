import * as z from 'zod';
import { Refusal } from '../core/refusal.ts';

const account = z.enum(['own', 'contract']);
const position = z.int32().min(0);
const milliseconds = z
  .int()
  .min(0)
  .max(Date.UTC(10_000, 0) - 1);

/** Where a page ended, in the middle of one agent's statement. */
const bookmarkSchema = z.object({
  ledger: position,
  place: position,
  account,
  time: milliseconds,
  /** The ledger up to which each account had been read for the first page. Later pages go no further. */
  through: z.partialRecord(account, position),
  /** Stroops, by account and asset, but for zeros. With them, a page need not sum all that follows it. */
  balances: z.record(z.string(), z.string().regex(/^-?\d{1,40}$/)).optional(),
});
export type Bookmark = z.output<typeof bookmarkSchema>;

const cursorSchema = z.object({
  from: milliseconds,
  to: milliseconds,
  /** The serial of the next page's first agent. */
  agent: z.int().min(0),
  after: bookmarkSchema.optional(),
});
export type StatementCursor = z.output<typeof cursorSchema>;

export const badCursor = (): Refusal =>
  new Refusal(400, 'invalid_request', 'cursor: must be the nextCursor of the page before.');

// Hex, since any other form could look like a secret key now and then, and be refused.
export const encodeCursor = (cursor: StatementCursor): string =>
  Buffer.from(JSON.stringify(cursor)).toString('hex');

export function decodeCursor(text: string): StatementCursor {
  try {
    return cursorSchema.parse(JSON.parse(Buffer.from(text, 'hex').toString()));
  } catch {
    throw badCursor();
  }
}
