import * as z from 'zod';
import { contractIdSchema } from '../core/address.ts';
import { baseUnitsSchema, sellerSchema } from './purchase.ts';

// The "Payment" scheme of HTTP authentication, with the method `stellar` and the intent `charge`.

/** Node takes 16 KiB of headers. */
export const MAX_HEADER_LENGTH = 16_384;
/** The credential holds this and the transaction, all in base64. */
export const MAX_CHALLENGE_BYTES = 6144;

export const CREDENTIAL_HEADERS = ['Authorization', 'Payment-Authorization'] as const;

/** A scheme's name, or a parameter of the scheme before it (RFC 9110). */
const PART = /[\s,]*([\w!#$%&'*+.^`|~-]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/gy;

type Params = Partial<Record<string, string>>;

/** Each Payment challenge of a `WWW-Authenticate` header, but for any that gives a parameter twice. */
export function challengesIn(header: string): Params[] {
  const found: { scheme: string; params: [string, string][] }[] = [];
  for (const [, name = '', quoted, bare] of header.matchAll(PART)) {
    const value = quoted?.replace(/\\(.)/g, '$1') ?? bare;
    if (value === undefined) found.push({ scheme: name.toLowerCase(), params: [] });
    else found.at(-1)?.params.push([name.toLowerCase(), value]);
  }
  return found
    .filter(({ scheme, params }) => scheme === 'payment' && new Map(params).size === params.length)
    .map(({ params }) => Object.fromEntries(params));
}

const looseRequest = z.looseObject({
  currency: z.unknown(),
  methodDetails: z.looseObject({ network: z.unknown() }),
});

/** Undefined for a challenge that is no charge on Stellar. */
export function requestOf({
  method,
  intent,
  request = '',
}: Params): z.output<typeof looseRequest> | undefined {
  if (method !== 'stellar' || intent !== 'charge') return undefined;
  try {
    return looseRequest.parse(JSON.parse(Buffer.from(request, 'base64url').toString()));
  } catch {
    return undefined;
  }
}

export const chargeSchema = z.object({
  id: z.string().min(1),
  realm: z.string(),
  expires: z.iso.datetime({ offset: true }).optional(),
  // Any other could be a header that means something else to the seller, or to a proxy on the way.
  header: z
    .string()
    .default('Authorization')
    .transform((given) => CREDENTIAL_HEADERS.find((name) => name.toLowerCase() === given.toLowerCase()))
    .pipe(z.enum(CREDENTIAL_HEADERS)),
  request: z.object({
    amount: baseUnitsSchema,
    currency: contractIdSchema,
    recipient: sellerSchema,
    description: z.string().optional().catch(undefined),
    methodDetails: z.object({
      feePayer: z.boolean().default(false),
      credentialTypes: z
        .array(z.string())
        .refine((types) => types.includes('transaction'), 'must include "transaction"')
        .optional(),
    }),
  }),
});

/** `echo` is the challenge's parameters, as JSON in base64. */
export function encodeCredential(echo: string, source: string, transaction: string): string {
  const challenge: unknown = JSON.parse(Buffer.from(echo, 'base64').toString());
  const credential = { challenge, payload: { type: 'transaction', transaction }, source };
  return `Payment ${Buffer.from(JSON.stringify(credential)).toString('base64url')}`;
}
