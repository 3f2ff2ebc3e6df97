import * as z from 'zod';
import { parseAmount } from '../../core/amount.ts';
import { XLM } from '../../core/asset.ts';
import { hashSchema } from '../../core/text.ts';
import { int64, integer, type Reply } from '../endpoint.ts';
import type { LedgerHead, LedgerTransaction } from '../ledger.ts';
import { resultCode } from '../result.ts';
import { coreStatus } from '../submission.ts';

export const stroops = z.string().transform(parseAmount).pipe(z.bigint());
const unixSeconds = z.iso.datetime({ offset: true }).transform((time) => Math.floor(Date.parse(time) / 1000));

/** The most records that Horizon gives at once. */
export const PAGE_SIZE = 200;

/** A page's records. */
export const pageOf = <Item>(item: z.ZodType<Item>): z.ZodType<Item[]> =>
  z.object({ _embedded: z.object({ records: z.array(item) }) }).transform((page) => page._embedded.records);

/** The first paging token of a ledger, and the sequence of an account created in it. */
export const startOf = (ledger: number): bigint => BigInt(ledger) << 32n;

export const assetOf = (code: string | undefined, issuer: string | undefined): string =>
  issuer ? `${code}:${issuer}` : XLM;

export const rootReply = z.object({
  network_passphrase: z.string().min(1),
  current_protocol_version: integer,
});

export const ledgerRecord = z
  .object({
    sequence: integer,
    closed_at: unixSeconds,
    base_fee_in_stroops: int64,
    base_reserve_in_stroops: int64,
  })
  .transform((ledger): LedgerHead => ({
    sequence: ledger.sequence,
    closeTime: ledger.closed_at,
    baseFee: ledger.base_fee_in_stroops,
    baseReserve: ledger.base_reserve_in_stroops,
  }));

export const ledgersReply = z.object({
  _embedded: z.object({ records: z.tuple([ledgerRecord], z.unknown()) }),
});

export const feeStatsReply = z.object({ fee_charged: z.object({ p90: int64 }) });

export const submitReply = z.object({ tx_status: coreStatus, error_result_xdr: z.string().nullish() });

export const transactionRecord = z.object({
  hash: hashSchema,
  inner_transaction: z.object({ hash: hashSchema }).nullish(),
  paging_token: int64,
  ledger: integer,
  created_at: unixSeconds,
  successful: z.boolean(),
  source_account: z.string(),
  source_account_sequence: int64,
  fee_account: z.string().optional(),
  fee_charged: int64,
  envelope_xdr: z.string().catch(''),
  result_xdr: z.string().catch(''),
});
export type TransactionRecord = z.infer<typeof transactionRecord>;

export const transactionsReply = pageOf(transactionRecord);

export function toTransaction(record: TransactionRecord): LedgerTransaction {
  const paidByAnother = record.inner_transaction && record.fee_account !== record.source_account;
  return {
    hash: record.inner_transaction?.hash ?? record.hash,
    ledger: record.ledger,
    closeTime: record.created_at,
    successful: record.successful,
    feeCharged: paidByAnother ? 0n : record.fee_charged,
    resultCode: resultCode(record.result_xdr),
    resultXdr: record.result_xdr,
    envelopeXdr: record.envelope_xdr,
  };
}

const problem = z.object({ type: z.string() });

/** Tells Horizon's own problem from a proxy's page with the same status. */
export function isProblem(reply: Reply, status: number, name: string): boolean {
  if (reply.status !== status) return false;
  const type = problem.safeParse(reply.json).data?.type;
  return type === name || type === `https://stellar.org/horizon-errors/${name}`;
}
