import * as z from 'zod';
import { contractIdSchema } from '../core/address.ts';
import { baseUnitsSchema, resourceUrlSchema, sellerSchema } from './purchase.ts';

// x402 version 2, scheme `exact`. A seller's text is kept only as far as it must be echoed back.

const MAX_OFFERS = 20;
const MAX_TERMS_LENGTH = 2048;
const MAX_TERMS_DEPTH = 8;

/** Node takes 16 KiB of headers, and the payment's also holds the offer and the transaction, all in base64. */
export const MAX_ECHO_BYTES = 8192;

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

export const echoSchema = z.base64().max(4 * Math.ceil(MAX_ECHO_BYTES / 3));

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

/** One intent has one nonce, so the chain lets it pay once. */
export const nonceOf = (intentHash: string): bigint => BigInt(`0x${intentHash.slice(0, 16)}`) >> 1n;

/** The seller picks the time-out, and the amount is held for all of it. */
const MAX_TIMEOUT_SECONDS = 300;
/** Facilitators round the time between ledgers up, and refuse an entry that seems to live too long. */
const SECONDS_PER_LEDGER = 6;

export const MAX_ENTRY_LEDGERS = MAX_TIMEOUT_SECONDS / SECONDS_PER_LEDGER;

/** In ledgers. */
export const entryLifetime = ({ maxTimeoutSeconds }: X402Terms): number =>
  Math.min(Math.ceil(maxTimeoutSeconds / SECONDS_PER_LEDGER), MAX_ENTRY_LEDGERS);

/** The same, for an entry that must not outlive a deadline. Times are Unix seconds. */
export const ledgersUntil = (deadline: number | undefined, now: number): number =>
  deadline === undefined ? Infinity : Math.floor((deadline - now) / SECONDS_PER_LEDGER);
