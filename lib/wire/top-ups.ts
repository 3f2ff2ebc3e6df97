import * as z from 'zod';
import { amountSchema, parseAmount } from '../core/amount.ts';
import { assetSchema } from '../core/asset.ts';
import { failureSchema } from '../core/status.ts';
import { idSchema } from '../core/text.ts';

export const topUpSchema = z
  .strictObject({
    from: idSchema
      .optional()
      .describe('The agent that pays, under its own policy. Without it there is only the event.'),
    asset: assetSchema,
    below: amountSchema.describe('A balance under this is low.'),
    to: amountSchema.optional().describe('The balance that a top-up restores.'),
  })
  .refine(({ from, to }) => (from === undefined) === (to === undefined), {
    path: ['to'],
    error: 'must be given together with "from"',
  })
  .refine(({ below, to = below }) => (parseAmount(to) ?? 0n) >= (parseAmount(below) ?? 0n), {
    path: ['to'],
    error: 'must be at least "below"',
  });
export type TopUpRule = z.output<typeof topUpSchema>;

export const topUpViewSchema = z.object({
  agentId: z.string(),
  from: z.string().optional(),
  asset: z.string(),
  below: z.string(),
  to: z.string().optional(),
  lastIntentId: z.string().nullable().describe('The latest payment that it made.'),
  error: failureSchema.nullable().describe('What keeps it from paying.'),
});
export type TopUpView = z.output<typeof topUpViewSchema>;

export const lowBalanceSchema = z.object({ asset: z.string(), balance: z.string(), below: z.string() });
export type LowBalance = z.output<typeof lowBalanceSchema>;
