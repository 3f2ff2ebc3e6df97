import * as z from 'zod';
import { firstIndex, positionOf } from '../history.ts';
import { headerWithHashXdr, ledgerCloseMeta, ledgerHash } from '../ledger-xdr.ts';
import { INVALID_PARAMS, INVALID_REQUEST, ledgerRange, method, RpcError } from './method.ts';
import type { LedgerRange } from './method.ts';
import { transactionFields } from './transactions.ts';

const DEFAULT_LIMIT = 50;
const MAX_LIMIT = 200;

const pageParams = {
  startLedger: z.int().nonnegative().optional(),
  pagination: z
    .object({
      cursor: z
        .string()
        .regex(/^\d{0,19}$/)
        .optional(),
      limit: z.int().nonnegative().optional(),
    })
    .nullish(),
};

type PageParams = z.infer<z.ZodObject<typeof pageParams>>;

function requireKept(ledger: number, range: LedgerRange<number>, code: number, what: string): void {
  if (ledger >= range.oldestLedger && ledger <= range.latestLedger) return;
  throw new RpcError(
    code,
    `${what} must be between the oldest ledger: ${range.oldestLedger} and the latest ledger: ${range.latestLedger} for this rpc instance`,
  );
}

function readPage(
  { startLedger = 0, pagination }: PageParams,
  range: LedgerRange<number>,
): { startLedger: number; cursor: string | undefined; limit: number } {
  const cursor = pagination?.cursor;
  const limit = pagination?.limit || DEFAULT_LIMIT;
  if (cursor && startLedger) throw new RpcError(INVALID_REQUEST, 'startLedger and cursor cannot both be set');
  if (!cursor) requireKept(startLedger, range, INVALID_REQUEST, 'start ledger');
  if (limit > MAX_LIMIT) throw new RpcError(INVALID_REQUEST, `limit must not exceed ${MAX_LIMIT}`);
  return { startLedger, cursor, limit };
}

export const getLedgers = method(pageParams, (network, params) => {
  const range = ledgerRange(network, Number);
  const { startLedger, cursor, limit } = readPage(params, range);
  const first = cursor ? Number(cursor) + 1 : startLedger;
  requireKept(first, range, INVALID_PARAMS, `cursor ('${cursor}')`);
  const length = Math.min(limit, range.latestLedger - first + 1);
  const ledgers = Array.from({ length }, (_, index) => first + index).map((sequence) => ({
    hash: ledgerHash(network, sequence),
    sequence,
    ledgerCloseTime: String(network.history.closeTime(sequence)),
    headerXdr: headerWithHashXdr(network, sequence),
    metadataXdr: ledgerCloseMeta(network, sequence),
  }));
  return { ledgers, ...range, cursor: String(first + length - 1) };
});

export const getTransactions = method(pageParams, (network, params) => {
  const { history } = network;
  const range = ledgerRange(network, Number);
  const { startLedger, cursor, limit } = readPage(params, range);
  const after = cursor ? BigInt(cursor) : positionOf(startLedger);
  requireKept(Number(after >> 32n), range, INVALID_PARAMS, `cursor ('${cursor}')`);
  const first = firstIndex(history.transactions, ({ ledger, order }) => positionOf(ledger, order) > after);
  const records = history.transactions.slice(first, first + limit);
  // A page that is not full has searched to the end of the latest ledger.
  const last = records[limit - 1];
  const end = last
    ? positionOf(last.ledger, last.order)
    : positionOf(range.latestLedger, history.inLedger(range.latestLedger).length);
  return {
    transactions: records.map((record) => ({
      ...transactionFields(network, record),
      createdAt: record.closeTime,
    })),
    latestLedger: range.latestLedger,
    latestLedgerCloseTimestamp: range.latestLedgerCloseTime,
    oldestLedger: range.oldestLedger,
    oldestLedgerCloseTimestamp: range.oldestLedgerCloseTime,
    cursor: String(end + 1n),
  };
});
