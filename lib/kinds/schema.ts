import * as z from 'zod';
import { addressSchema, contractIdSchema, isAccountId, isAddress } from '../core/address.ts';
import { amountOrZeroSchema, amountSchema } from '../core/amount.ts';
import { assetSchema, XLM } from '../core/asset.ts';
import { authorisedCallSchema, callFields } from './calls.ts';
import { SYSTEM_SCHEMAS, type SystemIntent } from './system.ts';
import { memoSchema } from '../core/memo.ts';
import { MAX_LENGTH } from '../core/patterns.ts';
import { labelSchema, nameSchema, textSchema } from '../core/text.ts';
import { echoSchema, paymentRequiredSchema, resourceUrlSchema, x402TermsSchema } from './x402-terms.ts';

export const INTENT_TYPES = ['payment', 'trustline', 'contract_call', 'x402'] as const;
export type IntentType = (typeof INTENT_TYPES)[number];

/** A mistyped address must be reported as one, and must never pass for a payee's name. */
export const looksLikeAddress = (text: string): boolean => /^[A-Z0-9]{40,}$/i.test(text);

const mayBeAccount = (destination: string): boolean => isAccountId(destination) || !isAddress(destination);

const MUXED_ADDRESS_LENGTH = 69;

const notes = {
  reason: textSchema(MAX_LENGTH.reason).optional().describe('Why, for people. Never put on the ledger.'),
  reference: labelSchema(MAX_LENGTH.reference)
    .optional()
    .describe('Such as an invoice number. An agent pays each reference once.'),
};

const paymentFields = {
  type: z.literal('payment'),
  destination: labelSchema(MUXED_ADDRESS_LENGTH)
    .refine(
      (text) => !looksLikeAddress(text) || isAddress(text),
      'must be a G…, M… or C… address in capitals, or a payee’s name; check it for a mistyped character',
    )
    .describe('A G…, M… or C… address, or a payee’s name'),
  asset: assetSchema,
  amount: amountSchema,
  memo: memoSchema.optional(),
  createAccount: z.boolean().optional().describe('Lets an XLM payment create its destination.'),
  ...notes,
};

export const paymentSchema = z
  .strictObject(paymentFields)
  .refine(
    (payment) => !payment.createAccount || (payment.asset === XLM && mayBeAccount(payment.destination)),
    {
      path: ['createAccount'],
      error: 'works only for XLM paid to a G… address',
    },
  );

export const trustlineSchema = z.strictObject({
  type: z.literal('trustline'),
  asset: assetSchema.refine((asset) => asset !== XLM, 'must be an issued asset: XLM needs no trustline'),
  limit: amountOrZeroSchema.optional().describe('"0" removes the trustline. The default is the maximum.'),
  ...notes,
});

const MAX_ARGUMENTS_BYTES = 16_384;

export const contractCallSchema = z
  .strictObject({ type: z.literal('contract_call'), ...callFields, ...notes })
  .refine(({ args }) => Buffer.byteLength(JSON.stringify(args)) <= MAX_ARGUMENTS_BYTES, {
    path: ['args'],
    error: `must be at most ${MAX_ARGUMENTS_BYTES} bytes as JSON`,
  });

const x402Expectations = {
  maxAmount: amountSchema.optional().describe('A higher price is denied.'),
  payTo: addressSchema.optional().describe('Another payee is denied.'),
};

export const x402Schema = z.strictObject({
  type: z.literal('x402'),
  paymentRequired: z
    .union([z.string(), paymentRequiredSchema])
    .describe('The PAYMENT-REQUIRED header of the 402 reply, as it came or decoded.'),
  ...x402Expectations,
  ...notes,
});

/** What a model may propose, and a form submit. */
export const classicIntentSchema = z.discriminatedUnion('type', [paymentSchema, trustlineSchema], {
  error: 'must be an intent whose type is "payment" or "trustline"',
});
export type ClassicRequest = z.output<typeof classicIntentSchema>;

/** What a caller may send. */
export const intentSchema = z.discriminatedUnion(
  'type',
  [paymentSchema, trustlineSchema, contractCallSchema, x402Schema],
  {
    error: 'must be an intent whose type is "payment", "trustline", "contract_call" or "x402"',
  },
);
export type IntentInput = z.input<typeof intentSchema>;
export type IntentRequest = z.output<typeof intentSchema>;

const account = contractIdSchema
  .optional()
  .describe('The account contract that pays, for a "contract" agent.');

/**
 * What is hashed, stored and signed. A payee's name has become an address and its pinned memo is filled in;
 * a call has all that it authorises; of a seller's offers, one is chosen. It is lazy, since admission
 * does not need it.
 */
export const resolvedIntentSchema = z.lazy(() =>
  z.discriminatedUnion('type', [
    z.strictObject({ ...paymentFields, destination: addressSchema, payee: nameSchema.optional(), account }),
    trustlineSchema,
    z.strictObject({
      type: z.literal('contract_call'),
      ...callFields,
      authorises: z.array(authorisedCallSchema),
      ...notes,
    }),
    z.strictObject({
      type: z.literal('x402'),
      destination: addressSchema,
      asset: z.union([assetSchema, contractIdSchema]),
      amount: amountSchema,
      accepted: x402TermsSchema,
      resource: resourceUrlSchema.optional(),
      echo: echoSchema.optional(),
      account,
      ...x402Expectations,
      ...notes,
    }),
    ...SYSTEM_SCHEMAS,
  ]),
);
export type AgentIntent = z.output<typeof resolvedIntentSchema>;
export type PaymentIntent = Extract<AgentIntent, { type: 'payment' }>;
export type ContractCallIntent = Extract<AgentIntent, { type: 'contract_call' }>;
export type X402Intent = Extract<AgentIntent, { type: 'x402' }>;
export type ClassicIntent = Extract<AgentIntent, { type: 'payment' | 'trustline' }>;

/** An intent that a policy judges. */
export type PolicyIntent = Exclude<AgentIntent, SystemIntent>;
