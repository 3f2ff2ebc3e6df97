import { ApiError, apiError, type Problem, UnknownOutcomeError, UnreachableError } from './errors.ts';

/**
 * After a lost reply or a 5xx, the client repeats only reads, requests with a key and requests that set a state.
 * It repeats anything after a 429, waits out a `Retry-After` of up to a minute, and follows no redirect.
 */
export interface ClientOptions {
  url: string;
  /** Leave it out for a server in development mode. */
  apiKey?: string | undefined;
  fetch?: (url: string, init: RequestInit) => Response | Promise<Response>;
  /** Further tries of a request that is safe to repeat. The default is 4, or 40 while a gateway says it is busy. */
  retries?: number;
  /** The pause before the first retry, which then doubles. The default is 250. */
  retryDelayMs?: number;
  /** For each try. The default is 35,000, which is longer than Purser holds any reply. */
  timeoutMs?: number;
  /** Asked before each pause of a wait. False ends the wait, as its time-out would. */
  mayWait?: (() => Promise<boolean>) | undefined;
}

interface Call {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: object | undefined;
  body?: unknown;
  headers?: Record<string, string>;
  idempotencyKey?: string;
  /** Unless it is a GET, has an idempotency key or says so here, a call that may have arrived is not repeated. */
  effect?: 'none' | 'idempotent';
  signal?: AbortSignal | undefined;
}

export interface Reply<Body> {
  status: number;
  headers: Headers;
  body: Body;
}

export type Send = (<Body>(call: Call) => Promise<Reply<Body>>) & Pick<ClientOptions, 'mayWait'>;

const LONGEST_PAUSE_MS = 60_000;

/** API Gateway's own answers when a burst passes its rate, or Lambda has no invocation free. */
const GATEWAY_BUSY = new Set(['http_429', 'http_503']);
/** Each try is a draw for a free invocation, so many soon do better than a few far apart. About two minutes. */
const WHILE_BUSY = { retries: 40, doublings: 4 };

/** These come before Purser looks at the request, so they say nothing about an earlier try of it. */
const TURNED_AWAY = new Set([401, 429]);

/** A 5xx that is a plain "no": the deployment lacks a setting, such as a model. */
export const isNotSetUp = (error: Error): boolean =>
  error instanceof ApiError && (error.status === 501 || error.code === 'not_configured');

export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const timer = setTimeout(wake, signal?.aborted ? 0 : ms);
    signal?.addEventListener('abort', wake);
  });
}

/** Fills ids into a path. One such as ".." would reach another route, however it was encoded. */
export function at(parts: TemplateStringsArray, id: string): string {
  if (typeof id !== 'string' || !/^[\w-]+$/.test(id))
    throw new TypeError('An id has only letters, digits, "_" and "-".');
  return parts.join(id);
}

export interface SubmitOptions {
  /** The default is a random key, which covers this call’s own retries. Give yours to cover a crash too. */
  idempotencyKey?: string | undefined;
  signal?: AbortSignal | undefined;
}

/** A POST that creates. It always has an idempotency key, so it is safe to repeat. */
export async function create<Body>(
  send: Send,
  path: string,
  body: unknown,
  { idempotencyKey = crypto.randomUUID(), signal }: SubmitOptions = {},
): Promise<Body> {
  return (await send<Body>({ method: 'POST', path, body, idempotencyKey, signal })).body;
}

export const get = async <Body>(send: Send, path: string, query?: object): Promise<Body> =>
  (await send<Body>({ method: 'GET', path, query })).body;

/** For a PUT that sets a state, and so is safe to repeat. */
export const put = async <Body>(send: Send, path: string, body: unknown): Promise<Body> =>
  (await send<Body>({ method: 'PUT', path, body, effect: 'idempotent' })).body;

export async function remove(send: Send, path: string): Promise<void> {
  await send({ method: 'DELETE', path });
}

function baseOf(url: string): string {
  const parsed = URL.canParse(url) ? new URL(url) : null;
  if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.username || parsed.password || parsed.search)
    throw new TypeError('Purser’s URL must be http or https, with no credentials and no query.');
  return parsed.origin + parsed.pathname.replace(/\/$/, '');
}

function retryAfterMs(headers: Headers): number {
  const value = headers.get('retry-after') ?? '';
  return (/^\d+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now()) || 0;
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function problemOf(status: number, body: unknown): Problem {
  const problem = body as Partial<Problem> | null | undefined;
  return typeof problem?.code === 'string' && typeof problem.detail === 'string'
    ? (problem as Problem)
    : { code: `http_${status}`, detail: `The server answered ${status}, and not as Purser does.` };
}

function reasonOf(error: unknown): string {
  if (!(error instanceof Error)) return 'unknown error';
  return (error.cause instanceof Error && reasonOf(error.cause)) || error.message;
}

export function createSend(options: ClientOptions): Send {
  const { apiKey, fetch: fetcher = fetch, retryDelayMs = 250, timeoutMs = 35_000 } = options;
  const base = baseOf(options.url);
  // Left to `fetch`, the complaint would quote the key.
  if (apiKey !== undefined && !/^[!-~]+$/.test(apiKey))
    throw new TypeError('The API key must be ASCII, with no spaces or line breaks.');

  function prepare({
    method,
    path,
    query = {},
    body,
    headers: given,
    idempotencyKey,
  }: Call): [string, RequestInit] {
    const headers = new Headers({ accept: 'application/json', ...given });
    if (apiKey !== undefined) headers.set('authorization', `Bearer ${apiKey}`);
    if (idempotencyKey !== undefined) headers.set('idempotency-key', idempotencyKey);
    if (body !== undefined) headers.set('content-type', 'application/json');
    const url = new URL(base + path);
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined && value !== null) url.searchParams.set(name, String(value));
    }
    return [url.href, { method, headers, body: JSON.stringify(body), redirect: 'manual' }];
  }

  async function attempt(url: string, init: RequestInit): Promise<Reply<unknown> | UnreachableError> {
    try {
      const response = await fetcher(url, init);
      const { status, headers } = response;
      const body = parseJson(await response.text());
      if (status >= 400 || status === 204 || (response.ok && body !== undefined))
        return { status, headers, body };
      const what = response.ok ? 'something other than JSON' : 'a redirect, which is not followed';
      return new UnreachableError(`${base} answered with ${what}. Check the URL.`);
    } catch (cause) {
      return new UnreachableError(`${base} did not answer (${reasonOf(cause)}).`, { cause });
    }
  }

  const send = async <Body>(call: Call): Promise<Reply<Body>> => {
    const { signal, idempotencyKey } = call;
    signal?.throwIfAborted();
    const [url, init] = prepare(call);
    const changes = call.method !== 'GET' && call.effect !== 'none';
    const repeatable = !changes || call.effect === 'idempotent' || idempotencyKey !== undefined;
    let inDoubt = false;
    const failed = { busy: 0, otherwise: 0 };

    for (;;) {
      const limit = AbortSignal.timeout(timeoutMs);
      const reply = await attempt(url, {
        ...init,
        signal: signal ? AbortSignal.any([signal, limit]) : limit,
      });
      const lost = reply instanceof UnreachableError;
      if (!lost && reply.status < 300) return reply as Reply<Body>;

      const error = lost ? reply : apiError(reply.status, problemOf(reply.status, reply.body));
      const status = error instanceof ApiError ? error.status : 0;
      const unanswered = lost || (status >= 500 && !isNotSetUp(error));
      if (!unanswered && !TURNED_AWAY.has(status)) throw error;
      inDoubt ||= unanswered && changes;

      const busy = error instanceof ApiError && GATEWAY_BUSY.has(error.code);
      // Counted apart, so that a long wait for the gateway leaves a lost reply its own retries.
      const tries = options.retries === undefined && busy ? failed.busy++ : failed.otherwise++;
      const doublings = Math.min(tries, busy ? WHILE_BUSY.doublings : Infinity);
      const backOff = Math.min(retryDelayMs * 2 ** doublings * (0.5 + Math.random() / 2), LONGEST_PAUSE_MS);
      const pause = Math.max(backOff, lost ? 0 : retryAfterMs(reply.headers));
      const retries = options.retries ?? (busy ? WHILE_BUSY.retries : 4);
      const again =
        (status === 429 || (unanswered && repeatable)) && tries < retries && pause <= LONGEST_PAUSE_MS;
      if (again) await sleep(pause, signal);
      if (again && !signal?.aborted) continue;
      if (inDoubt) throw new UnknownOutcomeError(idempotencyKey, error);
      signal?.throwIfAborted();
      throw error;
    }
  };
  return Object.assign(send, { mayWait: options.mayWait });
}
