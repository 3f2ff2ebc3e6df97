import * as z from 'zod';
import { contractIdSchema } from '../core/address.ts';
import { baseUnitsSchema, resourceUrlSchema, sellerSchema } from './purchase.ts';

// x402 version 2, scheme `exact`. A seller's text is kept only as far as it must be echoed back.

const MAX_OFFERS = 20;
const MAX_TERMS_LENGTH = 2048;
const MAX_TERMS_DEPTH = 8;

export const nestsWithin = (depth: number, value: unknown): boolean =>
  typeof value !== 'object' ||
  value === null ||
  (depth > 0 && Object.values(value).every((member) => nestsWithin(depth - 1, member)));

export const x402TermsSchema = z
  .looseObject({
    scheme: z.literal('exact'),
    network: z.string(),
    amount: baseUnitsSchema,
    asset: contractIdSchema,
    payTo: sellerSchema,
    maxTimeoutSeconds: z.int().min(1),
    extra: z.looseObject({
      areFeesSponsored: z.literal(true, 'must be true: Purser signs no fee for a seller'),
    }),
  })
  .refine((terms) => nestsWithin(MAX_TERMS_DEPTH, terms), {
    error: `must be nested at most ${MAX_TERMS_DEPTH} deep`,
    abort: true,
  })
  .refine((terms) => {
    const text = JSON.stringify(terms);
    // JSON escapes just what Postgres cannot store, and other control characters.
    return text.length <= MAX_TERMS_LENGTH && !text.includes('\\u');
  }, `must be at most ${MAX_TERMS_LENGTH} characters, none of them a control character`);
export type X402Terms = z.output<typeof x402TermsSchema>;

export const paymentRequiredSchema = z.object({
  x402Version: z.literal(2, 'must be 2: Stellar has no other version'),
  resource: z.looseObject({ url: resourceUrlSchema }).optional(),
  accepts: z.array(z.record(z.string(), z.unknown())).min(1).max(MAX_OFFERS),
  extensions: z.unknown().optional(),
});
export type PaymentRequired = z.output<typeof paymentRequiredSchema>;

/** The value of a `PAYMENT-REQUIRED` header. What is not one comes back as it is, for the schema to refuse. */
export function decodeHeader(header: string): unknown {
  try {
    return JSON.parse(Buffer.from(header, 'base64').toString());
  } catch {
    return header;
  }
}
