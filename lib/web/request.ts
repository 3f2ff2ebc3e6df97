import type { Context, MiddlewareHandler } from 'hono';
import { secureHeaders } from 'hono/secure-headers';
import { Refusal } from '../core/refusal.ts';
import type { Fields } from './page.ts';

const SELF = ["'self'"];
const NONE = ["'none'"];

export const pageHeaders: MiddlewareHandler = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: NONE,
    scriptSrc: SELF,
    styleSrc: SELF,
    imgSrc: SELF,
    connectSrc: SELF,
    formAction: SELF,
    baseUri: NONE,
    frameAncestors: NONE,
  },
  xFrameOptions: 'DENY',
  // "no-referrer" would blank the Origin of a form, by which a forged one is told.
  referrerPolicy: 'same-origin',
  strictTransportSecurity: 'max-age=31536000',
});

export async function readFields(c: Context, ownKeys: readonly string[]): Promise<Fields> {
  const sent = c.req.method === 'POST' ? await c.req.parseBody() : c.req.query();
  const given = Object.entries(sent).flatMap(([name, value]) =>
    name !== 'csrf' && typeof value === 'string' && value.trim() !== ''
      ? [[name, value.trim()] as const]
      : [],
  );
  if (given.some((field) => ownKeys.some((key) => field.join().includes(key))))
    throw new Refusal(400, 'invalid_request', 'The form holds an API key. Remove it.');
  return Object.fromEntries(given);
}
