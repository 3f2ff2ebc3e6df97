import type { Context, MiddlewareHandler } from 'hono';
import { secureHeaders } from 'hono/secure-headers';
import { Refusal } from '../core/refusal.ts';
import { redactSecrets } from '../core/secrets.ts';
import { type Fields, link } from './page.ts';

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

/** A filter that is ignored would pass the wrong rows off as the right ones. */
export function assertKnownQuery(c: Context, known: readonly string[] = []): void {
  const given = new URL(c.req.url).searchParams;
  const wrong = (name: string): boolean => !known.includes(name) || given.getAll(name).length > 1;
  const name = [...given.keys()].find(wrong);
  if (name === undefined) return;
  const shown = /^\w{1,32}$/.test(name) ? `“${name}”` : 'a parameter';
  const detail = known.includes(name)
    ? `The address gives ${shown} twice.`
    : `The address has ${shown}, which this page does not take. It takes ${known.join(', ') || 'none'}.`;
  const rest = known.filter((each) => !wrong(each)).map((each) => [each, given.get(each) ?? undefined]);
  const onward = c.req.method === 'GET' ? link(c.req.path, Object.fromEntries(rest) as Fields) : undefined;
  throw new Refusal(400, 'invalid_request', detail, { onward: onward && redactSecrets(onward) });
}
