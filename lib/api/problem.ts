import { STATUS_CODES } from 'node:http';
import * as z from 'zod';
import { Refusal } from '../intent/refusal.ts';
import { LedgerUnavailableError } from '../stellar/ledger.ts';

export const problemSchema = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  code: z.string(),
  detail: z.string(),
  rule: z.string().optional(),
  intentId: z.string().optional(),
  retryAfterSeconds: z.int().optional(),
});

/** Null for an error that nobody expected, whose text must not leave the server. */
export function asRefusal(error: unknown): Refusal | null {
  if (error instanceof LedgerUnavailableError) return new Refusal(503, error.code, error.message);
  return error instanceof Refusal ? error : null;
}

/** RFC 9457. */
export function problemResponse({ status, code, message, extras }: Refusal): Response {
  const headers = new Headers({ 'content-type': 'application/problem+json' });
  if (status === 401) headers.set('www-authenticate', 'Bearer');
  // The rest of the body is never read, so the connection cannot carry another request.
  if (status === 413) headers.set('connection', 'close');
  if (typeof extras.retryAfterSeconds === 'number')
    headers.set('retry-after', String(extras.retryAfterSeconds));
  const problem = {
    type: 'about:blank',
    title: STATUS_CODES[status],
    status,
    code,
    detail: message,
    ...extras,
  };
  return new Response(JSON.stringify(problem), { status, headers });
}
