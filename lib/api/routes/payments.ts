import * as z from 'zod';
import { parseOrRefuse } from '../../core/refusal.ts';
import { paymentSchema, x402Schema } from '../../kinds/schema.ts';
import { idSchema } from '../../core/text.ts';
import { payOnce } from '../../pipeline/pay-once.ts';
import { assertReach } from '../../http/context.ts';
import { IDEMPOTENCY_KEY, idempotencyKey } from '../headers.ts';
import { type Route, route } from '../route.ts';
import { intentView, intentViewSchema } from '../views.ts';

const again = {
  payAgainAfter: idSchema
    .optional()
    .describe('Only to pay the same once more: the id of the latest such payment.'),
};
const orderSchema = z.discriminatedUnion('type', [
  paymentSchema.safeExtend(again),
  x402Schema.safeExtend(again),
]);
/** The rest is for gate 1 to judge. */
const againSchema = z.looseObject(again);

const placedViewSchema = z.object({
  outcome: z
    .enum(['new', 'repeat', 'conflict'])
    .describe('Unless it is "new", the intent is an earlier one.'),
  intent: intentViewSchema.describe('Read its status, which may be "denied".'),
  detail: z.string().optional().describe('For a conflict: why the key or the reference cannot serve.'),
});
export type PlacedView = z.output<typeof placedViewSchema>;

export const payOnceRoute: Route = route({
  method: 'POST',
  path: '/v1/agents/:id/payments',
  summary: 'Submit a payment, unless it repeats a recent one',
  roles: ['agent', 'owner'],
  rawBody: { schema: orderSchema, code: 'invalid_intent' },
  headers: IDEMPOTENCY_KEY,
  replies: { 200: placedViewSchema },
  async handle({ c, services, caller, id, body }) {
    await assertReach(services, caller, id);
    const { payAgainAfter, ...input } = parseOrRefuse(againSchema, body, 'invalid_intent');
    const job = { agentId: id, caller, input, payAgainAfter, idempotencyKey: idempotencyKey(c) };
    const { intent, ...placed } = await payOnce(services, job);
    return c.json({ ...placed, intent: intentView(intent) });
  },
});
