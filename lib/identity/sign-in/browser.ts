import { createHmac, randomBytes } from 'node:crypto';
import type { Context } from 'hono';
import { sha256 } from '../../core/hash.ts';
import { Refusal } from '../../core/refusal.ts';
import { developmentOwner, type RequestContext } from '../../http/context.ts';
import type { SignInMethod } from '../../wire/people.ts';
import type { AccessSettings } from '../settings.ts';
import { OwnerNotChosen } from './approvers.ts';
import { CHALLENGE_SECONDS } from './challenges.ts';
import { cookie } from './cookies.ts';
import type { Opening, Sessions } from './sessions.ts';
import { assertOwnPage, chosenOwner } from './site.ts';

export interface Session {
  /** Null for the development owner, who has not signed in. */
  id: string | null;
  method: SignInMethod | 'development';
  caller: RequestContext;
  /** Send it back in the form field `csrf` or the header `X-CSRF-Token`. */
  csrfToken: string;
}

export interface Browser {
  session(c: Context): Promise<Session | null>;
  /** For every request that changes something. Throws 401 with no session, and 403 if it may be forged. */
  authoriseChange(c: Context): Promise<Session>;
  signIn(c: Context, opening: Opening): Promise<void>;
  signOut(c: Context): Promise<void>;
  /** After a sign-in that was refused with `choose_owner`. */
  ownersToChoose(c: Context): string[];
}

export const newToken = (): string => randomBytes(32).toString('base64url');

const csrfTokenOf = (token: string): string => createHmac('sha256', token).update('csrf').digest('base64url');

export const readForm = (c: Context): Promise<Record<string, unknown>> => c.req.parseBody().catch(() => ({}));

export function createBrowser(access: AccessSettings, sessions: Sessions): Browser {
  const jar = cookie('purser_session', access);
  // Not in the page's address, where a link's sender could write it.
  const choices = cookie('purser_owners', access);
  const ofRequest = new WeakMap<Context, Promise<Session | null>>();

  async function lookUp(c: Context): Promise<Session | null> {
    const token = jar.read(c);
    const found = token && (await sessions.find('dashboard', token));
    if (found)
      return {
        id: found.stored.id,
        method: found.stored.method,
        caller: found.caller,
        csrfToken: csrfTokenOf(token),
      };
    if (access.devOwnerId === null) return null;
    // With no cookie there is no secret: the check of the request's origin is the guard.
    return {
      id: null,
      method: 'development',
      caller: developmentOwner(access.devOwnerId),
      csrfToken: 'development',
    };
  }

  function session(c: Context): Promise<Session | null> {
    const found = ofRequest.get(c) ?? lookUp(c);
    ofRequest.set(c, found);
    return found;
  }

  async function closeCurrent(c: Context): Promise<void> {
    const token = jar.read(c);
    if (token) await sessions.close(token);
  }

  return {
    session,
    async authoriseChange(c) {
      const current = await session(c);
      if (!current) throw new Refusal(401, 'signed_out', 'Your session has ended. Sign in again.');
      assertOwnPage(c, access);
      const given = c.req.header('x-csrf-token') ?? (await readForm(c)).csrf;
      if (typeof given !== 'string' || sha256(given) !== sha256(current.csrfToken))
        throw new Refusal(403, 'csrf', 'This page is out of date. Load it again, then repeat what you did.');
      return current;
    },
    async signIn(c, opening) {
      // Always a new token, so that a cookie planted beforehand gains nothing.
      const token = newToken();
      await sessions.open('dashboard', token, opening).catch((error: unknown) => {
        if (error instanceof OwnerNotChosen) choices.write(c, error.owners.join('.'), CHALLENGE_SECONDS);
        throw error;
      });
      await closeCurrent(c);
      jar.write(c, token, access.sessionSeconds);
    },
    ownersToChoose: (c) => (choices.read(c) ?? '').split('.').flatMap((owner) => chosenOwner(owner) ?? []),
    async signOut(c) {
      await closeCurrent(c);
      jar.clear(c);
    },
  };
}
