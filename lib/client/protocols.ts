import { ApiError } from './errors.ts';
import type { Intents } from './intents.ts';
import type { Intent } from './types.ts';

// A seller's 402 speaks x402, the Machine Payments Protocol, or both.

export type Offer = { type: 'x402'; paymentRequired: string } | { type: 'mpp'; challenge: string };

const X402_SIGNATURE = 'PAYMENT-SIGNATURE';
const PAYMENT_SCHEME = /(?:^|,)\s*Payment\s/i;

/** From the `PAYMENT-REQUIRED` and `WWW-Authenticate` headers. */
export function offersIn(
  paymentRequired: string | null | undefined,
  challenge: string | null | undefined,
): Offer[] {
  const offers: Offer[] = paymentRequired ? [{ type: 'x402', paymentRequired }] : [];
  return challenge && PAYMENT_SCHEME.test(challenge) ? [...offers, { type: 'mpp', challenge }] : offers;
}

/** x402, unless the agent may not use it or it offers nothing that Purser can pay. Asking counts as no denial. */
export async function chooseOffer(
  intents: Intents,
  agentId: string,
  first: Offer,
  second?: Offer,
): Promise<Offer> {
  if (!second) return first;
  try {
    const { result, rule } = await intents.check(agentId, first);
    return result === 'deny' && (rule === 'type' || rule === 'asset') ? second : first;
  } catch (error) {
    if (error instanceof ApiError && error.code === 'invalid_intent') return second;
    throw error;
  }
}

/** The request header in which an intent's `paymentHeader` goes. */
export const headerNameOf = ({ intent }: Intent): string => intent.header ?? X402_SIGNATURE;

export const bearsPayment = (headers: Headers): boolean =>
  headers.has(X402_SIGNATURE) ||
  headers.has('payment-authorization') ||
  PAYMENT_SCHEME.test(headers.get('authorization') ?? '');
