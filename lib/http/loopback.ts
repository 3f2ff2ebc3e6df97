import type { MiddlewareHandler } from 'hono';
import { Refusal } from '../core/refusal.ts';
import { isLoopback } from '../core/loopback.ts';

/** Development mode asks for no key, so no web page may reach it, directly or by rebinding a name to loopback. */
export const loopbackOnly: MiddlewareHandler = (c, next) => {
  const own = new URL(c.req.url);
  const origin = c.req.header('origin');
  if (!isLoopback(own.hostname) || (origin !== undefined && origin !== own.origin)) {
    throw new Refusal(
      403,
      'foreign_origin',
      'Development mode answers only its own loopback address. Set API_KEYS to serve others.',
    );
  }
  return next();
};
