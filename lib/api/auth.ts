import type { Context } from 'hono';
import { Refusal } from '../core/refusal.ts';
import type { AccessSettings } from '../hosts/settings/access.ts';
import { developmentOwner, type RequestContext } from '../http/context.ts';
import type { SignIn } from '../identity/sign-in/index.ts';

export type Authenticate = (c: Context) => Promise<RequestContext>;

const BEARER = /^Bearer +(\S+)$/i;

/** Cookies count for nothing here. A key that is given is always checked: a wrong one never falls back to development mode. */
export function createAuthenticate(signIn: SignIn, access: AccessSettings): Authenticate {
  return async (c) => {
    const header = c.req.header('authorization');
    if (header === undefined && access.devOwnerId !== null) return developmentOwner(access.devOwnerId);
    const token = BEARER.exec(header ?? '')?.[1];
    const caller = token === undefined ? null : await signIn.bearer(token, c.req.header('purser-owner'));
    if (!caller) throw new Refusal(401, 'unauthorized', 'Send a valid key as "Authorization: Bearer <key>".');
    return caller;
  };
}
