import * as z from 'zod';
import { type Fetch, lockedFetch, OutboundError } from '../core/http.ts';
import { type Runtime, systemRuntime } from '../core/runtime.ts';
import { LedgerUnavailableError } from './ledger.ts';

export interface EndpointOptions {
  /** Sent with every request, such as a provider's token. */
  headers?: Readonly<Record<string, string>>;
  timeoutMs?: number;
  transport?: Fetch;
  runtime?: Pick<Runtime, 'now'>;
}

export interface EndpointRequest {
  /** Appended to the path of the server's URL. */
  path?: string;
  query?: Record<string, string>;
  post?: { type: string; body: string };
}

export interface Reply {
  status: number;
  headers: Headers;
  /** Undefined when the body is not JSON. */
  json: unknown;
}

/** A JSON server. Its errors quote neither URL, header nor reply, since each may hold a token. */
export interface Endpoint {
  send(request: EndpointRequest): Promise<Reply>;
  /** The body of a 200 reply. */
  read<T>(reply: Reply, schema: z.ZodType<T>): T;
  unavailable(what: string): LedgerUnavailableError;
}

const DEFAULT_TIMEOUT_MS = 5_000;
/** RPC's `getLatestLedger` carries the metadata of a whole ledger. */
const MAX_REPLY_BYTES = 64 * 1024 * 1024;
const MAX_RETRY_AFTER_MS = 3_600_000;
/** For a 429 that names no time. It doubles until a request is served. */
const FIRST_BACKOFF_MS = 1_000;
const MAX_BACKOFF_MS = 60_000;

const digits = z.string().regex(/^\d{1,19}$/);
/** Servers have sent the same field as a number in one version and as a string in another. */
export const int64 = z.union([digits, z.int().nonnegative()]).transform((value) => BigInt(value));
export const integer = int64.transform(Number).pipe(z.int());

export function openEndpoint(name: string, url: string, options: EndpointOptions): Endpoint {
  const { timeoutMs = DEFAULT_TIMEOUT_MS, runtime = systemRuntime } = options;
  const { base, headers } = splitCredentials(name, url, options.headers);
  const fetchLocked = lockedFetch(base.href, { timeoutMs, maxBytes: MAX_REPLY_BYTES }, options.transport);
  let quietUntil = -Infinity;
  let backoffMs = FIRST_BACKOFF_MS;

  function unavailable(what: string): LedgerUnavailableError {
    return new LedgerUnavailableError(`${name} at ${base.host} ${what}.`);
  }

  async function send({ path, query = {}, post }: EndpointRequest): Promise<Reply> {
    const quietMs = quietUntil - runtime.now();
    if (quietMs > 0) throw unavailable(`is limiting requests for another ${Math.ceil(quietMs / 1000)} s`);

    const target = new URL(base);
    if (path) target.pathname = base.pathname.replace(/\/$/, '') + path;
    // Joined as text, because `searchParams` would respell a token in the query.
    target.search = [base.search, new URLSearchParams(query).toString()].filter(Boolean).join('&');
    const init = post
      ? { method: 'POST', headers: { ...headers, 'content-type': post.type }, body: post.body }
      : { headers };
    const response = await fetchLocked(target.href, init).catch((error: unknown) => {
      throw error instanceof OutboundError
        ? new LedgerUnavailableError(`${name} at ${error.message}`)
        : error;
    });

    const now = runtime.now();
    const askedMs = retryAfterMs(response.headers.get('retry-after'), now);
    if (askedMs !== null && [429, 503].includes(response.status))
      quietUntil = Math.max(quietUntil, now + askedMs);
    if (response.status === 429) {
      // Requests that were refused together count once.
      if (askedMs === null && now >= quietUntil) {
        quietUntil = now + backoffMs;
        backoffMs = Math.min(backoffMs * 2, MAX_BACKOFF_MS);
      }
      throw unavailable('is limiting requests (HTTP 429)');
    }
    backoffMs = FIRST_BACKOFF_MS;
    const json: unknown = await response.json().catch(() => undefined);
    return { status: response.status, headers: response.headers, json };
  }

  function read<T>(reply: Reply, schema: z.ZodType<T>): T {
    if (reply.status !== 200) throw unavailable(`answered HTTP ${reply.status}`);
    const parsed = schema.safeParse(reply.json);
    if (!parsed.success) throw unavailable('sent a reply that is not in the expected form');
    return parsed.data;
  }

  return { send, read, unavailable };
}

/** `fetch` refuses a URL with a user name, so that travels as Basic authorization. */
function splitCredentials(
  name: string,
  url: string,
  extra: EndpointOptions['headers'] = {},
): { base: URL; headers: Record<string, string> } {
  const base = URL.canParse(url) ? new URL(url) : null;
  if (base === null || !/^https?:$/.test(base.protocol)) {
    throw new TypeError(`The ${name} URL must be an http:// or https:// address.`);
  }
  const headers = new Headers({ accept: 'application/json', 'cache-control': 'no-cache' });
  try {
    if (base.username || base.password) {
      const login = decodeURIComponent(`${base.username}:${base.password}`);
      headers.set('authorization', `Basic ${Buffer.from(login).toString('base64')}`);
    }
    for (const [header, value] of Object.entries(extra)) headers.set(header, value);
  } catch {
    throw new TypeError(`A header for ${name}, or the login in its URL, has a character HTTP cannot send.`);
  }
  base.username = '';
  base.password = '';
  return { base, headers: Object.fromEntries(headers) };
}

function retryAfterMs(header: string | null, now: number): number | null {
  if (header === null) return null;
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - now;
  return Number.isNaN(ms) ? null : Math.min(ms, MAX_RETRY_AFTER_MS);
}
