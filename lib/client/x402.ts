import { PaidRequestError, WaitTimeoutError, X402Error } from './errors.ts';
import type { Intents } from './intents.ts';
import { bearsPayment, chooseOffer, headerNameOf, offersIn } from './protocols.ts';
import { explainChangedAsset, inQuotedAsset, Quotes } from './quotes.ts';
import type { Intent } from './types.ts';

export interface Purchase {
  /** A higher price is denied. The default is the price that the seller first quoted for the URL. */
  maxAmount?: string | undefined;
  /** Another payee is denied. The default is the payee that the seller first named for the URL. */
  payTo?: string | undefined;
  reason?: string | undefined;
  /** An agent pays each reference once, even after a crash. */
  reference?: string | undefined;
  /** How long to wait for the signature, and for any approval. The default is two minutes. */
  timeoutMs?: number | undefined;
}

export interface PayingFetchOptions extends Omit<Purchase, 'reference'> {
  /** Reaches sellers. It is never given Purser’s key. */
  fetch?: (input: string | Request, init: RequestInit) => Response | Promise<Response>;
}

/** `payment` is the intent whose header was sent, or null if none was. */
export type PaidResponse = Response & { payment: Intent | null };

/**
 * It remembers the first admitted quote for 1,000 methods and URLs, in memory. A request’s body is read into
 * memory, so that it can be sent twice, and the paid request follows no redirect. When `timeoutMs` runs out,
 * the intent is cancelled if it still can be.
 */
export type PayingFetch = (
  input: string | URL | Request,
  init?: RequestInit,
  purchase?: Purchase,
) => Promise<PaidResponse>;

/** Where to repeat a request. After any other redirect, its method and its credentials are no longer known to fit. */
function sellerUrl(request: Request, response: Response): string {
  if (!response.redirected) return request.url;
  const sameOrigin = new URL(response.url).origin === new URL(request.url).origin;
  if (sameOrigin && (request.method === 'GET' || request.method === 'HEAD')) return response.url;
  throw new X402Error('redirected', `The 402 came from ${response.url}. To pay there, request it directly.`);
}

async function awaitHeader(
  intents: Intents,
  { id }: Intent,
  options: { timeoutMs: number | undefined; signal: AbortSignal },
): Promise<Intent & { paymentHeader: string }> {
  const intent = await intents.wait(id, { ...options, until: 'final' }).catch(async (error: unknown) => {
    // Nobody will send its header now, so nobody should be asked to approve it.
    const cancelled = await intents.cancel(id).catch(() => null);
    if (!(error instanceof WaitTimeoutError)) throw error;
    throw new X402Error('timeout', `Intent ${id} was not signed in time.`, cancelled ?? error.intent);
  });
  const { paymentHeader, status, error } = intent;
  if (paymentHeader) return { ...intent, paymentHeader };
  throw new X402Error('not_signed', `Intent ${id} is ${status}. ${error?.message ?? ''}`.trim(), intent);
}

export function payingFetchOf(
  intents: Intents,
  agentId: string,
  options: PayingFetchOptions = {},
): PayingFetch {
  const { fetch: fetcher = fetch } = options;
  const quotes = new Quotes();

  return async (input, init, purchase = {}) => {
    const request = new Request(input, init);
    const { method } = request;
    // The caller's own: a copy stops following it once its Request is collected.
    const signal = init?.signal ?? (input instanceof Request ? input : request).signal;
    // It may be a stream, and is needed twice. Node 20 cannot send a buffer again after a redirect.
    const body = request.body && new Blob([await request.arrayBuffer()]);
    const first = await fetcher(request, { body, signal });
    const [offer, another] = offersIn(
      first.headers.get('payment-required'),
      first.headers.get('www-authenticate'),
    );
    if (first.status !== 402 || !offer || bearsPayment(request.headers))
      return Object.assign(first, { payment: null });
    first.body?.cancel().catch(() => {});

    const url = sellerUrl(request, first);
    const admitted = await quotes.submit(`${method} ${request.url.replace(/#.*/, '')}`, async (quote) => {
      const known = [offer, another].find((each) => each?.type === quote?.protocol);
      const chosen = known ?? (await chooseOffer(intents, agentId, offer, another));
      const order = {
        ...(quote ? inQuotedAsset(chosen, quote) : chosen),
        maxAmount: purchase.maxAmount ?? options.maxAmount ?? quote?.maxAmount,
        payTo: purchase.payTo ?? options.payTo ?? quote?.payTo,
        reason: purchase.reason ?? options.reason,
        reference: purchase.reference,
      };
      return intents.submit(agentId, order, { signal }).catch(explainChangedAsset);
    });
    const timeoutMs = purchase.timeoutMs ?? options.timeoutMs;
    const payment = await awaitHeader(intents, admitted, { timeoutMs, signal });

    const headers = new Headers(request.headers);
    headers.set(headerNameOf(payment), payment.paymentHeader);
    try {
      // `fetch` would carry the header along a redirect, to any origin.
      const paid = await fetcher(url, { ...init, method, headers, body, signal, redirect: 'manual' });
      return Object.assign(paid, { payment });
    } catch (cause) {
      throw new PaidRequestError(payment, cause);
    }
  };
}
