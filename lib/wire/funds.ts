import * as z from 'zod';
import { amountSchema } from '../core/amount.ts';
import { assetSchema } from '../core/asset.ts';
import { WINDOWS } from '../policy/windows.ts';
import { limitViewSchema } from './budgets.ts';

const allowanceSchema = z.object({
  asset: z.string(),
  spent: z.string().describe('Today, whichever window binds.'),
  held: z.string(),
  remaining: z.string(),
  window: z.enum(WINDOWS).describe('The limit that leaves least, a payee’s apart, and so gives `remaining`.'),
  resetsAt: z.iso.datetime().nullable().describe('When that window next refills. Null for a total.'),
});
export type Allowance = z.output<typeof allowanceSchema>;

export const budgetViewSchema = z.object({
  data: z.array(allowanceSchema),
  fees: allowanceSchema,
  limits: z.array(limitViewSchema).describe('Every limit that binds the caller.'),
});
export type BudgetView = z.output<typeof budgetViewSchema>;

export const balanceViewSchema = z.object({
  asset: z.string(),
  balance: z.string(),
  spendable: z.string(),
  heldBy: z
    .enum(['contract', 'fee_account'])
    .optional()
    .describe('For an agent with an account contract. Its own account pays only fees.'),
});
export type BalanceView = z.output<typeof balanceViewSchema>;

export const withdrawalSchema = z.strictObject({ asset: assetSchema, amount: amountSchema });
