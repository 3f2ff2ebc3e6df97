import { isIP } from 'node:net';
import type { Context } from 'hono';
import { ID_PATTERN } from '../../core/patterns.ts';
import { Refusal } from '../../core/refusal.ts';
import { isLoopback } from '../../core/loopback.ts';
import type { SignInSettings } from '../settings.ts';

/** The address that people reach Purser at. A caller writes the Host header, so only a loopback one counts. */
export function knownSite(c: Context, { publicUrl }: SignInSettings): URL | null {
  const url = new URL(publicUrl ?? new URL(c.req.url).origin);
  return publicUrl || isLoopback(url.hostname) ? url : null;
}

export function requireSite(c: Context, settings: SignInSettings): URL {
  const site = knownSite(c, settings);
  if (!site) throw new Refusal(503, 'not_configured', 'PUBLIC_URL: must be set for this way of signing in.');
  return site;
}

/** Browsers bind a passkey to a name, never to an IP address. */
export const takesPasskeys = ({ hostname }: URL): boolean =>
  isIP(hostname) === 0 && !hostname.startsWith('[');

/** A page cannot set either header. `Origin` is for browsers, and plain http, that send no `Sec-Fetch-Site`. */
export function assertOwnPage(c: Context, { publicUrl }: SignInSettings): void {
  const from = c.req.header('sec-fetch-site');
  const own = from
    ? from === 'same-origin'
    : c.req.header('origin') === (publicUrl ?? new URL(c.req.url).origin);
  if (!own)
    throw new Refusal(403, 'foreign_origin', 'This request must come from one of Purser’s own pages.');
}

/** Where to go after signing in: a path of this site, else the front page. */
export const localPath = (next: unknown): string =>
  typeof next === 'string' && /^\/(?!\/)[!-[\]-~]{0,500}$/.test(next) ? next : '/';

/** The owner that an approver asks to sign in for. It travels beside `next`. */
export const chosenOwner = (owner: unknown): string | undefined =>
  typeof owner === 'string' && ID_PATTERN.test(owner) ? owner : undefined;
