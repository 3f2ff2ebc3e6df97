import { parseOrRefuse } from '../../core/refusal.ts';
import { payOnce } from '../../pipeline/pay-once.ts';
import { againSchema, orderSchema, placedViewSchema } from '../../wire/payments.ts';
import { IDEMPOTENCY_KEY } from '../headers.ts';
import { type Route, route } from '../route.ts';
import { submissionOf } from '../submit.ts';
import { admittedView } from '../views.ts';

export const payOnceRoute: Route = route({
  method: 'POST',
  path: '/v1/agents/:id/payments',
  summary: 'Submit a payment, unless it repeats a recent one',
  roles: ['agent', 'owner'],
  rawBody: { schema: orderSchema, code: 'invalid_intent' },
  headers: IDEMPOTENCY_KEY,
  replies: { 200: placedViewSchema },
  async handle(call) {
    const { c, services } = call;
    const job = await submissionOf(call);
    const { payAgainAfter, ...input } = parseOrRefuse(againSchema, job.input, 'invalid_intent');
    const { intent, ...placed } = await payOnce(services, { ...job, input, payAgainAfter });
    return c.json({ ...placed, intent: await admittedView(services, intent) });
  },
});
