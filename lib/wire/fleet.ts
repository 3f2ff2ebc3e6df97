import * as z from 'zod';
import { amountSchema } from '../core/amount.ts';
import { assetSchema } from '../core/asset.ts';
import { idSchema, nameSchema } from '../core/text.ts';

export const agentNameQuery = z.object({ name: nameSchema.describe('In any case. An id will do too.') });

export const agentNameSchema = z.object({ id: z.string(), name: z.string() });
export type AgentName = z.output<typeof agentNameSchema>;

export const faucetRequestSchema = z.strictObject({
  // One transaction holds a hundred payments.
  agentIds: z.array(idSchema).min(1).max(100),
  asset: assetSchema.prefault('USDC'),
  amount: amountSchema.prefault('1000'),
});
export type FaucetRequest = z.input<typeof faucetRequestSchema>;

export const faucetViewSchema = z.object({
  agentIds: z.array(z.string()).describe('Those that were paid. The others have no trustline for it.'),
  asset: z.string(),
  amount: z.string(),
});
export type FaucetView = z.output<typeof faucetViewSchema>;
