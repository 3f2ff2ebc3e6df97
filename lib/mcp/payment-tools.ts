import * as z from 'zod';
import {
  type Check,
  type Intent,
  type Payment,
  type Placed,
  PurserError,
  WaitTimeoutError,
} from '../client/index.ts';
import { isUncertain } from '../core/forecast.ts';
import { MAX_LENGTH } from '../core/patterns.ts';
import { INTENT_STATUSES, isFinal } from '../core/status.ts';
import { idSchema } from '../core/text.ts';
import type { Guard } from '../model/guard/guard.ts';
import { decisionSchema } from '../policy/decision.ts';
import { MAX_WAIT_SECONDS, paging, PAYS, READS, type Tool, tool, waitSeconds } from './tool.ts';
import {
  denialAdvice,
  failureView,
  failureViewSchema,
  type PaymentView,
  paymentView,
  paymentViewSchema,
} from './views.ts';

// Plain types, which every host can show to its model. The intent's own schema is the judge.
export const paymentInput = z.strictObject({
  uri: z
    .string()
    .optional()
    .describe(
      'A web+stellar:pay link, in place of destination, asset and memo, and of amount if it has one.',
    ),
  destination: z.string().optional().describe('A name from list_payees, or a G…, M… or C… address.'),
  amount: z
    .string('must be a string, in quotes, such as "12.5"')
    .optional()
    .describe('A decimal string with at most 7 places, such as "12.5".'),
  asset: z
    .string()
    .optional()
    .describe(
      '"XLM", "USDC", "EURC", or "CODE:ISSUER" as get_budget gives it. Needed unless get_budget lists only one.',
    ),
  memo: z
    .strictObject({ type: z.enum(['text', 'id', 'hash', 'return']), value: z.string() })
    .optional()
    .describe('Only if the payee asks for one. It is public.'),
  reason: z.string().optional().describe('Why, for the people who review payments.'),
  reference: z
    .string()
    .optional()
    .describe(
      'The invoice or order number, if there is one. Each is paid once, so never invent one to retry.',
    ),
  tags: z.record(z.string(), z.string()).optional().describe('For reports, if the user gave any.'),
  payWith: z
    .strictObject({ asset: z.string(), max: z.string() })
    .optional()
    .describe('To buy the amount on the market with another asset, spending at most max of it.'),
  createAccount: z.boolean().optional().describe('Lets an XLM payment create its destination.'),
  payAgainAfter: idSchema
    .optional()
    .describe('Only to pay this payee the same amount once more: the id of the latest such payment.'),
});

function adviceOn({ outcome, intent, detail }: Placed, { advice }: PaymentView): string {
  if (outcome === 'new') return advice;
  if (outcome === 'conflict')
    return `Refused: this call paid NOTHING. ${detail} The payment shown is the earlier one. Do not invent another reference or key to get round this: tell the user.`;
  return (
    'This call paid NOTHING: the payment shown, of this amount to this payee, was already asked for. A new reference or memo does not make it another. ' +
    `Only if the user wants a further payment besides it, such as for a second invoice, call again with payAgainAfter "${intent.id}". The earlier payment’s state: ${advice}`
  );
}

/** If waiting goes wrong, what was last known still holds. */
export const lastKnown =
  (known?: Intent) =>
  (error: unknown): Intent => {
    if (error instanceof WaitTimeoutError) return error.intent;
    if (known && error instanceof PurserError) return known;
    throw error;
  };

function checkAdvice(guard: Guard, check: Check): string {
  const { result, message, wouldFail } = check;
  if (result === 'deny') return denialAdvice(guard, check, message);
  const policy = result === 'allow' ? 'The policy would allow it now.' : 'A person would have to approve it.';
  const nothing = 'Nothing was paid or reserved.';
  if (!wouldFail) return `${policy} ${nothing}`;
  return isUncertain(wouldFail)
    ? `${policy} Whether the ledger would take it is unknown: check again shortly. ${nothing}`
    : `It would FAIL, for the cause in \`wouldFail\`. Do not pay until that is put right: tell the user. ${nothing}`;
}

export const PAYMENT_TOOLS: Tool[] = [
  tool({
    name: 'pay',
    title: 'Pay',
    description:
      'Sends real money, within the owner’s policy. A payment cannot be undone, and a large one waits for a person’s approval. ' +
      'Repeating a call is safe: the same idempotencyKey, or the same payee, asset and amount within 24 hours, returns the earlier payment and pays nothing, unless you give payAgainAfter.',
    annotations: PAYS,
    input: paymentInput.extend({
      idempotencyKey: z
        .string()
        .max(MAX_LENGTH.idempotencyKey)
        .regex(/^[!-~]+$/, 'must be ASCII, with no spaces')
        .optional()
        .describe('A unique string for this payment, such as a UUID. Give the same one when you retry.'),
      waitSeconds: waitSeconds.default(MAX_WAIT_SECONDS).describe('How long to wait for the ledger.'),
    }),
    output: z.object({
      outcome: z.enum(['new', 'repeat', 'conflict']).describe('Unless it is "new", this call paid nothing.'),
      advice: z.string(),
      payment: paymentViewSchema,
    }),
    async run({ client, agentId, guard }, { idempotencyKey, waitSeconds: seconds, ...input }, signal) {
      const placed = await client.intents.payOnce(agentId, input as Payment, { idempotencyKey });
      const { outcome, intent } = placed;
      if (outcome === 'conflict') {
        // Its own advice, such as "Paid", would be read as the answer to this call.
        const payment = {
          ...paymentView(guard, intent),
          advice: 'An earlier intent, not made by this call.',
        };
        return { outcome, advice: adviceOn(placed, payment), payment };
      }
      const latest = await client.intents
        .wait(intent.id, { timeoutMs: seconds * 1000, signal })
        .catch(lastKnown(intent));
      const payment = paymentView(guard, latest);
      return { outcome, advice: adviceOn(placed, payment), payment };
    },
    isError: ({ outcome, payment: { status } }) =>
      outcome === 'conflict' || (isFinal(status) && status !== 'confirmed'),
  }),
  tool({
    name: 'check_payment',
    title: 'Check a payment',
    description:
      'Says whether the policy would allow a payment, deny it, or ask a person, and whether it would fail on the ledger. Pays and reserves nothing.',
    annotations: READS,
    input: paymentInput,
    output: decisionSchema.pick({ result: true, rule: true }).extend({
      wouldFail: failureViewSchema.describe('Why it would fail, although the policy does not deny it.'),
      advice: z.string(),
    }),
    async run({ client, agentId, guard }, { payAgainAfter, ...input }) {
      const check = await client.intents.check(agentId, { ...(input as Payment), type: 'payment' });
      const { result, rule, wouldFail, repeatOf } = check;
      if (repeatOf && repeatOf !== payAgainAfter) {
        const repeat = { code: 'duplicate_payment', message: `It repeats the payment ${repeatOf}.` };
        const advice = `pay would pay NOTHING: this amount to this payee was already asked for. Only if the user wants a further payment besides it, give payAgainAfter "${repeatOf}".`;
        return { result, rule, wouldFail: failureView(guard, repeat), advice };
      }
      return { result, rule, wouldFail: failureView(guard, wouldFail), advice: checkAdvice(guard, check) };
    },
  }),
  tool({
    name: 'get_payment',
    title: 'Get a payment’s status',
    description:
      'Reads one payment. With waitSeconds it waits for the end, or for a 402 payment’s header, through a person’s approval too; call it again to wait longer.',
    annotations: READS,
    input: z.strictObject({ id: idSchema, waitSeconds: waitSeconds.default(0) }),
    output: paymentViewSchema,
    async run({ client, guard }, { id, waitSeconds: seconds }, signal) {
      const options = { until: 'final', timeoutMs: seconds * 1000, signal } as const;
      return paymentView(guard, await client.intents.wait(id, options).catch(lastKnown()));
    },
  }),
  tool({
    name: 'list_payments',
    title: 'List recent payments',
    description: 'This agent’s payments, newest first, denied ones too.',
    annotations: READS,
    input: z.strictObject({ status: z.enum(INTENT_STATUSES).optional(), ...paging }),
    output: z.object({ payments: z.array(paymentViewSchema), nextCursor: z.string().nullable() }),
    async run({ client, agentId, guard }, { status, ...page }) {
      const { data, nextCursor } = await client.intents.list(agentId, { status }).page(page);
      return { payments: data.map((intent) => paymentView(guard, intent)), nextCursor };
    },
  }),
];
