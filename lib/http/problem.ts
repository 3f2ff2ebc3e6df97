import { STATUS_CODES } from 'node:http';
import { Refusal } from '../core/refusal.ts';
import { describeError, type Logger } from '../core/log.ts';
import { LedgerUnavailableError } from '../stellar/ledger.ts';
import { isDatabaseUnavailable } from '../db/unavailable.ts';

export const databaseUnavailable = (): Refusal =>
  new Refusal(
    503,
    'database_unavailable',
    'The database does not answer. A change may have taken effect: repeat it with the same Idempotency-Key, or look before you repeat it.',
    { retryAfterSeconds: 2 },
  );

/** Null for an error that nobody expected, whose text must not leave the server. */
export function asRefusal(error: unknown, log?: Logger): Refusal | null {
  if (isDatabaseUnavailable(error)) {
    log?.warn('database_unavailable', { error: describeError(error) });
    return databaseUnavailable();
  }
  if (error instanceof LedgerUnavailableError) return new Refusal(503, error.code, error.message);
  return error instanceof Refusal ? error : null;
}

/** RFC 9457. */
export const problemText = ({ status, code, message, extras }: Refusal): string =>
  JSON.stringify({
    type: 'about:blank',
    title: STATUS_CODES[status],
    status,
    code,
    detail: message,
    ...extras,
  });

export const retryAfter = ({ extras: { retryAfterSeconds } }: Refusal): string | undefined =>
  typeof retryAfterSeconds === 'number' ? String(retryAfterSeconds) : undefined;

export function problemResponse(refusal: Refusal): Response {
  const { status } = refusal;
  const headers = new Headers({ 'content-type': 'application/problem+json' });
  if (status === 401) headers.set('www-authenticate', 'Bearer');
  // The rest of the body is never read, so the connection cannot carry another request.
  if (status === 413) headers.set('connection', 'close');
  const seconds = retryAfter(refusal);
  if (seconds) headers.set('retry-after', seconds);
  return new Response(problemText(refusal), { status, headers });
}
