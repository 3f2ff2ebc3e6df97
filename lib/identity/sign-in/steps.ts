import type { Context } from 'hono';
import type * as z from 'zod';
import { parseWithSecrets, Refusal } from '../../core/refusal.ts';
import type { Services } from '../../pipeline/services.ts';
import { asRefusal } from '../../http/problem.ts';
import type { AccessSettings } from '../settings.ts';
import type { Browser } from './browser.ts';
import type { Challenges } from './challenges.ts';
import type { Identify } from './identities.ts';
import type { Sessions } from './sessions.ts';

/** What every way of signing in works with. */
export interface Parts {
  services: Services;
  access: AccessSettings;
  identify: Identify;
  sessions: Sessions;
  browser: Browser;
  challenges: Challenges;
}

export async function readJson<Output>(c: Context, schema: z.ZodType<Output>): Promise<Output> {
  const body: unknown = await c.req.json().catch(() => {
    throw new Refusal(400, 'invalid_request', 'body: must be JSON.');
  });
  return parseWithSecrets(schema, body);
}

export const backToSignIn = ({ code }: Refusal, next: string): string =>
  `/sign-in?${new URLSearchParams({ error: code, next }).toString()}`;

/** For a step that the browser navigates to: a refusal leads back to the sign-in page, which explains its code. */
export async function navigate(c: Context, next: string, step: () => Promise<string>): Promise<Response> {
  const location = await step().catch((error: unknown) => {
    const refusal = asRefusal(error);
    if (!refusal) throw error;
    return backToSignIn(refusal, next);
  });
  return c.redirect(location, 303);
}
