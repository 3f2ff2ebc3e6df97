import { parseOrRefuse } from '../../core/refusal.ts';
import { assertReach } from '../../http/context.ts';
import { payOnce } from '../../pipeline/pay-once.ts';
import { againSchema, orderSchema, placedViewSchema } from '../../wire/payments.ts';
import { IDEMPOTENCY_KEY, idempotencyKey } from '../headers.ts';
import { type Route, route } from '../route.ts';
import { admittedView } from '../views.ts';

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
    return c.json({ ...placed, intent: await admittedView(services, intent) });
  },
});
