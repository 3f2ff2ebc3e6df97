import { Hono, type MiddlewareHandler } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { randomUUID } from 'node:crypto';
import { Refusal } from '../core/refusal.ts';
import { currentRequestId, underRequest } from '../core/trace.ts';
import type { Services } from '../pipeline/services.ts';
import { describeError, type Logger } from '../core/log.ts';
import { asRefusal, problemResponse } from './problem.ts';

/** What a request's log line needs. Whichever route takes the request fills in its pattern. */
export interface Trace {
  requestId: string;
  route?: string;
}

export interface HttpEnv {
  Variables: { trace: Trace };
}

export const DEFAULT_BODY_LIMIT = 64 * 1024;

/** An app in which every error becomes a problem reply. */
export function newApp({ log }: Services): Hono<HttpEnv> {
  return new Hono<HttpEnv>().onError((error, c) => {
    const refusal = asRefusal(error, log);
    if (refusal) return problemResponse(refusal);
    const { requestId } = c.get('trace');
    log.error('request_failed', { requestId, error: describeError(error) });
    const detail = `Something went wrong, in request ${requestId}. It may have taken effect: repeat it with the same Idempotency-Key.`;
    return problemResponse(new Refusal(500, 'internal_error', detail));
  });
}

export function limitBody(maxSize = DEFAULT_BODY_LIMIT): MiddlewareHandler {
  const onError = (): never => {
    throw new Refusal(413, 'too_large', `body: must be at most ${maxSize / 1024} KiB.`);
  };
  const counting = bodyLimit({ maxSize, onError });
  // `bodyLimit` opens a web stream even when the length is stated, which costs more than the policy does.
  return (c, next) => {
    const stated = c.req.header('transfer-encoding') ? undefined : c.req.header('content-length');
    return stated !== undefined && Number(stated) <= maxSize ? next() : counting(c, next);
  };
}

/** The path is logged as its pattern: a caller's own text never reaches the log. */
export function logRequests(log: Logger): MiddlewareHandler<HttpEnv> {
  return async (c, next) => {
    // A page or an MCP tool asks the API in turn, as part of its own request.
    const trace: Trace = { requestId: currentRequestId() ?? randomUUID() };
    const started = performance.now();
    c.set('trace', trace);
    await underRequest(trace.requestId, next);
    c.res.headers.set('x-request-id', trace.requestId);
    if (!c.res.headers.has('cache-control')) c.res.headers.set('cache-control', 'no-store');
    const ms = Math.round(performance.now() - started);
    log.info('request', { ...trace, method: c.req.method, status: c.res.status, ms });
  };
}
