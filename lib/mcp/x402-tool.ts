import * as z from 'zod';
import type { Intent } from '../client/index.ts';
import { chooseOffer, offersIn } from '../client/protocols.ts';
import { isFinal } from '../core/status.ts';
import { idSchema } from '../core/text.ts';
import { lastKnown } from './payment-tools.ts';
import { MAX_WAIT_SECONDS, PAYS, type Tool, tool, waitSeconds } from './tool.ts';
import { paymentView, paymentViewSchema } from './views.ts';

const inputSchema = z.strictObject({
  paymentRequired: z
    .string()
    .optional()
    .describe('The 402 reply’s PAYMENT-REQUIRED header, unchanged, if it has one.'),
  challenge: z.string().optional().describe('Its WWW-Authenticate header, unchanged, if it has one.'),
  // Never the seller's own word for it, which could differ in each 402.
  url: z.string().min(1).describe('The URL that you asked for. A repeat is known by it.'),
  maxAmount: z
    .string('must be a string, in quotes, such as "0.5"')
    .optional()
    .describe('The most that the user agreed to, such as "0.5". A higher price is denied.'),
  payTo: z.string().optional().describe('The payee’s address, if you know it. Another is denied.'),
  reason: z.string().optional().describe('Why, for the people who review payments.'),
  buyAgainAfter: idSchema
    .optional()
    .describe('Only to pay for the same URL once more: the id of the latest payment for it.'),
  waitSeconds: waitSeconds.default(MAX_WAIT_SECONDS).describe('How long to wait for the header.'),
});

const NO_OFFER = 'Give paymentRequired, or a challenge of the scheme "Payment", as the 402 reply had it.';

const repeatAdvice = ({ id }: Intent): string =>
  `This was already asked for, and was not paid a second time. Only if the user wants to pay for it once more, call again with buyAgainAfter "${id}". Its state: `;

export const X402_TOOL: Tool = tool({
  name: 'pay_402',
  title: 'Pay an HTTP 402',
  description:
    'Signs a real payment for an HTTP 402 reply (x402 or MPP), within the owner’s policy, and returns the header with which you repeat the request. It fetches nothing. ' +
    'Repeating a call is safe: for the same URL and payee it returns the earlier payment, unless you give buyAgainAfter.',
  annotations: PAYS,
  input: inputSchema.refine(
    ({ paymentRequired, challenge }) => offersIn(paymentRequired, challenge).length > 0,
    NO_OFFER,
  ),
  output: z.object({
    outcome: z.enum(['new', 'repeat']).describe('Unless it is "new", this call signed nothing.'),
    advice: z.string(),
    payment: paymentViewSchema,
  }),
  async run({ client, agentId, guard }, { waitSeconds: seconds, buyAgainAfter, ...input }, signal) {
    const { paymentRequired, challenge, url: resource, ...order } = input;
    const [offer, another] = offersIn(paymentRequired, challenge);
    if (!offer) throw new TypeError(NO_OFFER);
    const { intent, ...placed } = await client.intents.payOnce(agentId, {
      ...order,
      ...(await chooseOffer(client.intents, agentId, offer, another)),
      resource,
      payAgainAfter: buyAgainAfter,
    });
    // It gives no key or reference, so none can conflict.
    const outcome: 'new' | 'repeat' = placed.outcome === 'new' ? 'new' : 'repeat';
    const latest = await client.intents
      .wait(intent.id, { timeoutMs: seconds * 1000, signal })
      .catch(lastKnown(intent));
    const payment = paymentView(guard, latest);
    return { outcome, advice: (outcome === 'repeat' ? repeatAdvice(intent) : '') + payment.advice, payment };
  },
  isError: ({ payment: { status } }) => isFinal(status) && status !== 'confirmed',
});
