import type { Context } from 'hono';
import { getCookie, setCookie } from 'hono/cookie';
import type { SignInSettings } from '../settings.ts';

export interface Cookie {
  read(c: Context): string | undefined;
  write(c: Context, value: string, seconds: number): void;
  clear(c: Context): void;
}

/** With https it is a `__Host-` cookie, which no sibling domain can plant. Lax lets a link from a chat work. */
export function cookie(name: string, { publicUrl }: SignInSettings): Cookie {
  const prefix = (c: Context): 'host' | undefined =>
    (publicUrl ?? c.req.url).startsWith('https:') ? 'host' : undefined;
  const write: Cookie['write'] = (c, value, maxAge) =>
    setCookie(c, name, value, { prefix: prefix(c), path: '/', httpOnly: true, sameSite: 'Lax', maxAge });
  return { read: (c) => getCookie(c, name, prefix(c)), write, clear: (c) => write(c, '', 0) };
}
