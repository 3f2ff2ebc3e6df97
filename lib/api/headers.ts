import type { Context } from 'hono';
import { sha256 } from '../core/hash.ts';
import { MAX_LENGTH } from '../core/patterns.ts';
import { Refusal } from '../core/refusal.ts';
import { holdsSecret } from '../core/secrets.ts';

/** API Gateway ends a request at 30 seconds. */
const MAX_WAIT_SECONDS = 25;

export const PREFER = {
  Prefer: `"wait=N" holds the reply up to N seconds, ${MAX_WAIT_SECONDS} at most, for an outcome.`,
};
export const IDEMPOTENCY_KEY = {
  'Idempotency-Key': 'A repeat with this key and the same body gets the same result. Keys never expire.',
};

export function waitSeconds(c: Context): number {
  const seconds = /(?:^|[,;\s])wait\s*=\s*"?(\d+)/i.exec(c.req.header('prefer') ?? '')?.[1];
  return Math.min(Number(seconds ?? 0), MAX_WAIT_SECONDS);
}

export function givenIdempotencyKey(c: Context): string | undefined {
  // The IETF draft quotes the value and most clients do not. Both are one key.
  const key = c.req.header('idempotency-key')?.replace(/^"(.*)"$/, '$1');
  if (
    key !== undefined &&
    (!/^[ -~]+$/.test(key) || key.length > MAX_LENGTH.idempotencyKey || holdsSecret(key))
  ) {
    throw new Refusal(
      400,
      'invalid_request',
      `Idempotency-Key: must be 1 to ${MAX_LENGTH.idempotencyKey} ASCII characters, and no secret.`,
    );
  }
  return key;
}

/** Hashed, as it is stored for good and a client may have put anything in it. */
export function idempotencyKey(c: Context): string | undefined {
  const key = givenIdempotencyKey(c);
  return key && sha256(key);
}
