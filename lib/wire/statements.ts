import * as z from 'zod';
import { failureSchema } from '../core/status.ts';
import { balanceViewSchema } from './funds.ts';

const FORM = 'must be a date such as 2026-03-31, or a time such as 2026-03-31T11:59:59Z';

const bound = z
  .union([z.iso.date(), z.iso.datetime({ precision: 0 })], { error: FORM })
  .refine((text) => text >= '1970', 'must be in 1970 or later')
  .optional();

export const periodSchema = z.object({
  from: bound.describe(
    'A UTC date, or a time to the second. The default is the first day of the month of `to`.',
  ),
  to: bound.describe('Inclusive. The default is today.'),
});
export type PeriodInput = z.output<typeof periodSchema>;

const lineSchema = z.object({
  time: z.iso.datetime(),
  ledger: z.int(),
  txHash: z.string().nullable(),
  kind: z.enum([
    'deposit',
    'payment',
    'withdrawal',
    'allowance',
    'clawback',
    'trade',
    'fee',
    'unexplained',
    'gap',
  ]),
  amount: z.string().describe('Below zero for money that left.'),
  balance: z.string().describe('After this line.'),
  counterparty: z.string().nullable(),
  memo: z.object({ type: z.string(), value: z.string() }).nullable(),
  intentId: z.string().nullable(),
  payee: z.string().nullable(),
  reference: z.string().nullable(),
  approvers: z.array(z.string()),
  reason: z.string().nullable(),
  submittedBy: z.string().nullable(),
});
export type StatementLine = z.output<typeof lineSchema>;

const assetSchema = z.object({
  asset: z.string(),
  heldBy: balanceViewSchema.shape.heldBy,
  opening: z.string(),
  closing: z.string(),
  totals: z.object({ in: z.string(), out: z.string(), fees: z.string() }),
  lines: z.array(lineSchema).describe('Oldest first.'),
});
export type AssetStatement = z.output<typeof assetSchema>;

const statementSchema = z.object({
  agentId: z.string(),
  agentName: z.string(),
  stellarAddress: z.string().nullable(),
  from: z.iso.datetime(),
  to: z.iso.datetime(),
  checkedThroughLedger: z.int().nullable(),
  warnings: z.array(failureSchema).describe('Empty when the statement covers its whole period.'),
  data: z.array(assetSchema),
});
export type Statement = z.output<typeof statementSchema>;

export const formatSchema = z.enum(['json', 'csv']).optional();

export const MAX_STATEMENT_TRANSACTIONS = 5000;

export const statementQuery = periodSchema.extend({
  format: formatSchema,
  limit: z.coerce
    .number()
    .int()
    .min(1)
    .max(MAX_STATEMENT_TRANSACTIONS)
    .optional()
    .describe(
      'Asks for pages, of at most this many transactions. Without it, the reply is whole or refused.',
    ),
  cursor: z.string().max(5000).optional().describe('It holds the period, so from and to count for nothing.'),
});
export type StatementQuery = z.output<typeof statementQuery>;

const nextCursor = z.string().nullable();

export const statementPageSchema = statementSchema.extend({ nextCursor });

export const statementsSchema = z.object({ data: z.array(statementSchema), nextCursor });
