import * as z from 'zod';
import { holdsSecret } from '../core/secrets.ts';
import { MAX_ECHO_BYTES } from './purchase.ts';
import { nestsWithin, type PaymentRequired, type X402Terms } from './x402-terms.ts';

// The `PAYMENT-SIGNATURE` header, which must repeat the seller's `resource` and `extensions`.

const MAX_ECHO_DEPTH = 24;
const IDENTIFIER = 'payment-identifier';

const objectSchema = z.record(z.string(), z.unknown());
const requiredIdentifierSchema = z.looseObject({ info: z.looseObject({ required: z.literal(true) }) });

interface Echo {
  resource?: object;
  extensions?: Record<string, unknown>;
}

/** By its texts alone: a seller may well describe an input of its own that is named "seed". */
const holdsKey = (value: unknown): boolean =>
  typeof value === 'string'
    ? holdsSecret(value)
    : typeof value === 'object' && value !== null && Object.entries(value).flat().some(holdsKey);

/**
 * What the seller said besides `url` and its offers, or undefined. It is kept in base64, since it is only ever
 * handed back. A part that cannot be kept is left out, as most sellers settle without it.
 */
export function echoOf({ resource, extensions }: PaymentRequired, url = resource?.url): string | undefined {
  let room = MAX_ECHO_BYTES - '{"resource":,"extensions":{}}'.length;
  const keep = (part: unknown): boolean => {
    const bytes = nestsWithin(MAX_ECHO_DEPTH, part) ? Buffer.byteLength(JSON.stringify(part)) : Infinity;
    if (bytes > room || holdsKey(part)) return false;
    room -= bytes;
    return true;
  };
  const echo: Echo = {};
  if (resource && (Object.keys(resource).length > 1 || resource.url !== url) && keep(resource))
    echo.resource = resource;
  const kept = Object.entries(objectSchema.safeParse(extensions).data ?? {}).filter(keep);
  if (kept.length > 0) echo.extensions = Object.fromEntries(kept);
  return Object.keys(echo).length > 0 ? Buffer.from(JSON.stringify(echo)).toString('base64') : undefined;
}

/** The buyer chooses the identifier. One intent has one, so a seller takes a resent header for the same payment. */
function withIdentifier(extensions: Echo['extensions'], intentHash: string): Echo['extensions'] {
  const { data } = requiredIdentifierSchema.safeParse(extensions?.[IDENTIFIER]);
  if (!data) return extensions;
  return {
    ...extensions,
    [IDENTIFIER]: { ...data, info: { ...data.info, id: `pay_${intentHash.slice(32)}` } },
  };
}

interface Accepted {
  accepted: X402Terms;
  resource?: string | undefined;
  echo?: string | undefined;
}

export function encodePaymentHeader(intent: Accepted, intentHash: string, transaction: string): string {
  const echo = intent.echo ? (JSON.parse(Buffer.from(intent.echo, 'base64').toString()) as Echo) : {};
  const payment = {
    x402Version: 2,
    resource: echo.resource ?? (intent.resource === undefined ? undefined : { url: intent.resource }),
    accepted: intent.accepted,
    payload: { transaction },
    extensions: withIdentifier(echo.extensions, intentHash),
  };
  return Buffer.from(JSON.stringify(payment)).toString('base64');
}
