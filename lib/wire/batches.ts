import * as z from 'zod';
import { MAX_LENGTH } from '../core/patterns.ts';
import { failureSchema, INTENT_STATUSES } from '../core/status.ts';
import { idSchema, labelSchema, textSchema } from '../core/text.ts';
import { MAX_BATCH_ROWS } from '../kinds/batch.ts';
import { paymentSchema } from '../kinds/payment.ts';
import { decisionSchema, denialSchema } from '../policy/decision.ts';
import { pageQuery } from './pages.ts';
import { time } from './time.ts';

export const BATCH_STATUSES = [
  'awaiting_approval',
  'running',
  'done',
  'rejected',
  'expired',
  'cancelled',
] as const;
export type BatchStatus = (typeof BATCH_STATUSES)[number];

/** Even in base64, a body of this size is within the 6 MB that a Lambda is handed. */
export const MAX_BATCH_BYTES = 4 * 1024 * 1024;

const { type: _, ...rowFields } = paymentSchema.shape;
const batchRowSchema = z.strictObject(rowFields);

export const batchSchema = z.strictObject({
  payments: z.array(batchRowSchema).min(1).max(MAX_BATCH_ROWS),
  reason: textSchema(MAX_LENGTH.reason).optional().describe('Why, for people.'),
  reference: labelSchema(MAX_LENGTH.name)
    .optional()
    .describe(
      'Such as "payroll-2027-01". Under it each payee is paid once, however often it is sent: rows with no reference get one made from it.',
    ),
  refuseRepeats: z
    .boolean()
    .optional()
    .describe('Refuses a row that is like a payment of the last 24 hours, whatever its reference.'),
});

export type BatchInput = z.input<typeof batchSchema>;

const index = z.int().describe('The row’s place in payments, from 0.');

export const rowFaultSchema = z.object({
  index,
  code: z.string(),
  detail: z.string(),
  rule: z.string().optional(),
  ...denialSchema.shape,
  intentId: z.string().optional().describe('The earlier intent that this row would repeat.'),
  status: z.enum(INTENT_STATUSES).optional().describe('That intent’s.'),
  differs: z
    .enum(['destination', 'asset', 'amount', 'memo'])
    .optional()
    .describe('How that intent is not this row.'),
});
export type RowFault = z.output<typeof rowFaultSchema>;

const amounts = z.record(z.string(), z.string());

export const batchSummarySchema = z.object({
  count: z.int(),
  totals: amounts,
  reason: z.string().optional(),
  reference: z.string().optional(),
});
export type BatchSummary = z.output<typeof batchSummarySchema>;

/** In a line. `name` writes an asset. */
export function describeBatch(
  { count, totals }: Pick<BatchSummary, 'count' | 'totals'>,
  name: (asset: string) => string,
): string {
  const sums = Object.entries(totals).map(([asset, amount]) => `${amount} ${name(asset)}`);
  return `${count} ${count === 1 ? 'payment' : 'payments'}, ${sums.join(' and ')} in all`;
}

export const batchViewSchema = z.lazy(() =>
  z.object({
    id: z.string(),
    agentId: z.string(),
    status: z.enum(BATCH_STATUSES),
    hash: z.string().describe('Of all its rows. Its approval has this as its intentHash.'),
    count: z.int(),
    totals: amounts.describe('By asset, the most that its rows spend.'),
    counts: z.record(z.enum(INTENT_STATUSES), z.int()),
    decision: decisionSchema,
    approvalId: z.string().optional(),
    waiting: failureSchema.nullable().describe('Why a running batch is not moving, such as awaiting_funds.'),
    reason: z.string().optional(),
    reference: z.string().optional(),
    retryOf: z.string().optional(),
    createdAt: time,
    updatedAt: time,
  }),
);
export type BatchView = z.output<typeof batchViewSchema>;

const rowSummary = z.object({
  index,
  destination: z.string(),
  payee: z.string().optional(),
  asset: z.string(),
  amount: z.string(),
});
export type RowSummary = z.output<typeof rowSummary>;

/** Gravest first. */
export const ROW_WARNINGS = [
  'lookalike_address',
  'lookalike_asset',
  'duplicate',
  'repeat',
  'new_memo',
  'first_payment',
] as const;

/** What a person should know before deciding. */
export const batchReviewSchema = z.lazy(() =>
  z.object({
    count: z.int(),
    totals: amounts,
    shortfalls: z
      .array(z.object({ asset: z.string(), needed: z.string(), available: z.string(), short: z.string() }))
      .describe('What the account lacks, after its other unfinished payments. The batch would wait for it.'),
    failing: z.array(rowFaultSchema).describe('Rows that would be admitted, and then fail alone.'),
    unchecked: z.int().describe('How many rows could not be checked against the ledger.'),
    warnings: z
      .array(rowSummary.extend({ code: z.enum(ROW_WARNINGS), detail: z.string() }))
      .describe('What is unusual, gravest first.'),
    largest: z.array(rowSummary).describe('The five largest of each asset.'),
    wouldFail: failureSchema.nullable().describe('The gravest of all this, in one sentence.'),
  }),
);
export type BatchReview = z.output<typeof batchReviewSchema>;

export const batchCheckSchema = z.lazy(() =>
  decisionSchema.extend({
    message: z.string().optional().describe('Why it would be refused.'),
    rows: z
      .array(rowFaultSchema)
      .describe('Each row for which it would be refused. The rest leaves them out.'),
    references: z
      .record(z.string(), z.string())
      .describe('By index, those of the other rows. To send them without the rest, give each its own.'),
    ...batchReviewSchema.unwrap().shape,
  }),
);
export type BatchCheck = z.output<typeof batchCheckSchema>;

export const batchQuery = pageQuery.extend({
  agentId: idSchema.optional(),
  status: z.enum(BATCH_STATUSES).optional(),
  reference: labelSchema(MAX_LENGTH.reference).optional(),
});

export const batchRowsQuery = pageQuery.extend({
  limit: z.coerce.number().int().min(1).max(500).default(50),
  status: z.enum(INTENT_STATUSES).optional(),
  search: labelSchema(MAX_LENGTH.reference)
    .optional()
    .describe('Words of a row’s payee, memo, reference or reason, its amount, or the start of its address.'),
});

export const retryBatchSchema = z.strictObject({
  except: z
    .array(z.int().min(0).max(MAX_BATCH_ROWS))
    .max(MAX_BATCH_ROWS)
    .optional()
    .describe('The places of rows to leave out.'),
});
