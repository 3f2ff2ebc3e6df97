import * as z from 'zod';
import { assetSchema } from '../core/asset.ts';
import { failureSchema } from '../core/status.ts';
import { tagListSchema, tagNameSchema } from '../core/tags.ts';
import { idSchema } from '../core/text.ts';
import { AGENT_STATUSES } from './agents.ts';
import { balanceViewSchema } from './funds.ts';
import { pageQuery } from './pages.ts';
import { formatSchema, periodSchema } from './statements.ts';
import { time } from './time.ts';

const agentFilter = { agentId: idSchema.optional(), tag: tagListSchema.optional() };

const DIMENSIONS = ['agent', 'payee', 'day', 'budget', 'task'] as const;
export type Dimension = (typeof DIMENSIONS)[number] | `tag:${string}`;

const MAX_DIMENSIONS = 6;
const BY = `up to ${MAX_DIMENSIONS} of ${DIMENSIONS.join(', ')} and tag:NAME, with commas between`;

const isDimension = (text: string): text is Dimension =>
  text.startsWith('tag:')
    ? tagNameSchema.safeParse(text.slice(4)).success
    : DIMENSIONS.some((name) => name === text);

export const spendQuery = periodSchema.extend({
  by: z
    .string()
    .transform((text) => [...new Set(text.split(','))])
    .pipe(
      z
        .array(z.custom<Dimension>((text) => isDimension(String(text)), `must be ${BY}`))
        .max(MAX_DIMENSIONS, `must be ${BY}`),
    )
    .default([])
    .describe(`What to group by, beside the asset: ${BY}.`),
  ...agentFilter,
  asset: assetSchema.optional(),
  format: formatSchema,
});
export type SpendQuery = z.output<typeof spendQuery>;

const spendRowSchema = z.object({
  group: z.record(z.string(), z.string().nullable()).describe('Null where the payments have no such thing.'),
  asset: z.string(),
  amount: z.string(),
  count: z.int(),
});
export type SpendRow = z.output<typeof spendRowSchema>;

export const spendReportSchema = z.object({
  from: time,
  to: time,
  columns: z
    .array(z.string())
    .describe('The names in each group: those of `by`, with agentName and taskName.'),
  warnings: z.array(failureSchema).describe('Empty when it holds every payment that has been confirmed.'),
  data: z.array(spendRowSchema),
});
export type SpendReport = z.output<typeof spendReportSchema>;

export const balancesQuery = pageQuery.extend({ ...agentFilter, status: z.enum(AGENT_STATUSES).optional() });
export type BalancesQuery = z.output<typeof balancesQuery>;

export const agentBalancesSchema = z.object({
  agentId: z.string(),
  agentName: z.string(),
  status: z.enum(AGENT_STATUSES),
  tags: z.record(z.string(), z.string()),
  asOf: time.nullable().describe('When the ledger had them. Null until its account has been read.'),
  balances: z.array(balanceViewSchema.omit({ spendable: true })),
});
export type AgentBalances = z.output<typeof agentBalancesSchema>;

export const depositViewSchema = z.object({
  id: z.string().describe('The same if it is ever read from the ledger again, as after a restore.'),
  agentId: z.string(),
  account: z.string().describe('The agent’s own account, or its account contract.'),
  asset: z.string(),
  amount: z.string(),
  from: z.string().nullable().describe('Null where the operation names no sender.'),
  memo: z.object({ type: z.string(), value: z.string() }).nullable().describe('The sender’s own text.'),
  txHash: z.string(),
  ledger: z.int(),
  time,
});
export type DepositView = z.output<typeof depositViewSchema>;
