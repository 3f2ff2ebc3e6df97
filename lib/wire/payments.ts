import { idSchema } from '../core/text.ts';
import { mppSchema } from '../kinds/mpp.ts';
import { payLinkSchema } from '../kinds/pay-link.ts';
import { paymentSchema } from '../kinds/payment.ts';
import { x402Schema } from '../kinds/x402.ts';
import { intentViewSchema } from './intents.ts';
import * as z from 'zod';

const again = {
  payAgainAfter: idSchema
    .optional()
    .describe('Only to pay the same once more: the id of the latest such payment.'),
};

export const orderSchema = z.xor([
  paymentSchema.safeExtend(again),
  x402Schema.safeExtend(again),
  mppSchema.safeExtend(again),
  payLinkSchema.safeExtend(again),
]);

/** The rest is for gate 1 to judge. */
export const againSchema = z.looseObject(again);

export const placedViewSchema = z.object({
  outcome: z
    .enum(['new', 'repeat', 'conflict'])
    .describe('Unless it is "new", the intent is an earlier one.'),
  intent: intentViewSchema.describe('Read its status, which may be "denied".'),
  detail: z.string().optional().describe('For a conflict: why the key or the reference cannot serve.'),
});
export type PlacedView = z.output<typeof placedViewSchema>;
