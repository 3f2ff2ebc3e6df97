import { ApiError, X402Error } from './errors.ts';
import type { Offer } from './protocols.ts';
import type { Intent } from './types.ts';

/** What a seller first asked for a URL: of its offers, the one that Purser took. */
export interface Quote {
  maxAmount: string | undefined;
  payTo: string | undefined;
  token: string | undefined;
  protocol: string;
}

const MAX_QUOTES = 1000;

const quoteOf = ({ intent }: Intent): Quote => ({
  maxAmount: intent.amount,
  payTo: intent.destination,
  token: intent.currency ?? (intent.accepted?.asset as string | undefined),
  protocol: intent.type,
});

/** Remembers the first quote for each of the URLs that were paid most lately. */
export class Quotes {
  readonly #known = new Map<string, Promise<Quote | null>>();

  /** Requests that race take turns until one has been admitted, so that only one of them is the first. */
  async submit(key: string, send: (first: Quote | null) => Promise<Intent>): Promise<Intent> {
    const earlier = this.#known.get(key) ?? Promise.resolve(null);
    const submitted = earlier.then(send);
    this.#known.delete(key);
    this.#known.set(
      key,
      earlier.then((first) => first ?? submitted.then(quoteOf, () => null)),
    );
    const [oldest = ''] = this.#known.keys();
    if (this.#known.size > MAX_QUOTES) this.#known.delete(oldest);
    return submitted;
  }
}

function decode(header: string): { accepts: ({ asset?: unknown } | null)[] } | null {
  try {
    const bytes = Uint8Array.from(atob(header), (character) => character.charCodeAt(0));
    const required = JSON.parse(new TextDecoder().decode(bytes)) as { accepts: [] };
    return Array.isArray(required.accepts) ? required : null;
  } catch {
    return null;
  }
}

const assetChanged = (): X402Error =>
  new X402Error('asset_changed', 'The seller no longer offers the asset that it first quoted.');

export function explainChangedAsset(error: unknown): never {
  throw error instanceof ApiError && error.code === 'asset_changed' ? assetChanged() : error;
}

/** A limit is a bare number, and would mean something else in another asset. */
export function inQuotedAsset(offer: Offer, { token }: Quote): Offer & { currency?: string | undefined } {
  if ('challenge' in offer) return { ...offer, currency: token };
  const required = decode(offer.paymentRequired);
  const accepts = required?.accepts.filter((each) => each?.asset === token) ?? [];
  if (accepts.length === 0) throw assetChanged();
  // `btoa` takes no UTF-8, so all beyond ASCII becomes a JSON escape.
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const json = JSON.stringify({ ...required, accepts }).replace(/[\u0080-\uffff]/g, escape);
  return { ...offer, paymentRequired: btoa(json) };
}
