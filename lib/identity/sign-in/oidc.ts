import { type Context, Hono } from 'hono';
import { sha256 } from '../../core/hash.ts';
import { Refusal } from '../../core/refusal.ts';
import { describeError } from '../../core/log.ts';
import type { RequestContext } from '../../http/context.ts';
import type { OidcSettings } from '../settings.ts';
import { newToken } from './browser.ts';
import { CHALLENGE_SECONDS } from './challenges.ts';
import { cookie } from './cookies.ts';
import type { Flow, OidcClient } from './oidc-client.ts';
import { chosenOwner, localPath, requireSite } from './site.ts';
import { navigate, type Parts } from './steps.ts';
import { oidcProof } from './proof.ts';

const CALLBACK = '/sign-in/oidc/callback';

export interface Oidc {
  steps: Hono;
  bearer(token: string, ownerId: string | undefined): Promise<RequestContext | null>;
}

/** All three come from one random value in the browser's cookie, so starting a flow stores nothing. */
const flowOf = (random: string): Flow => ({
  state: sha256(`state ${random}`),
  nonce: sha256(`nonce ${random}`),
  verifier: sha256(`verifier ${random}`),
});

export function createOidc({ services: { log }, access, identify, browser }: Parts): Oidc {
  const jar = cookie('purser_oidc', access);
  let discovered: Promise<OidcClient> | undefined;

  const failAs =
    (status: number, code: string, detail: string) =>
    (error: unknown): never => {
      log.warn(code, { error: describeError(error) });
      throw new Refusal(status, code, detail);
    };
  const unavailable = failAs(503, 'oidc_unavailable', 'The OIDC provider gave no usable answer. Try again.');
  const failed = failAs(401, 'oidc_failed', 'The OIDC provider did not confirm this sign-in. Start again.');

  const provider = (settings: OidcSettings): Promise<OidcClient> =>
    (discovered ??= import('./oidc-client.ts')
      .then(({ discover }) => discover(settings))
      .catch((error: unknown) => {
        discovered = undefined;
        return unavailable(error);
      }));

  function forBrowsers(): OidcSettings {
    if (!access.oidc?.clientId) throw new Refusal(503, 'not_configured', 'OIDC_CLIENT_ID: is not set.');
    return access.oidc;
  }

  // The request's own host may be a proxy's.
  const callbackUrl = (c: Context, search = ''): URL => new URL(CALLBACK + search, requireSite(c, access));

  const steps = new Hono()
    .get('/sign-in/oidc', (c) => {
      const next = localPath(c.req.query('next'));
      return navigate(c, next, async () => {
        const client = await provider(forBrowsers());
        const random = newToken();
        jar.write(c, random + (chosenOwner(c.req.query('owner')) ?? '') + next, CHALLENGE_SECONDS);
        return client.authorizationUrl(callbackUrl(c).href, flowOf(random));
      });
    })
    .get(CALLBACK, (c) => {
      const [, random, ownerId, path] = /^([\w-]{43})([\w-]*)(.*)$/.exec(jar.read(c) ?? '') ?? [];
      const next = localPath(path);
      jar.clear(c);
      return navigate(c, next, async () => {
        const settings = forBrowsers();
        if (!random) return failed(new Error('This browser started no sign-in.'));
        const client = await provider(settings);
        const subject = await client
          .redeem(callbackUrl(c, new URL(c.req.url).search), flowOf(random))
          .catch(failed);
        await browser.signIn(c, { ...oidcProof(settings.issuer, subject), ownerId });
        return next;
      });
    });

  return {
    steps,
    async bearer(token, ownerId) {
      const { oidc } = access;
      if (!oidc?.audience) return null;
      const subject = await (await provider(oidc)).subjectOfBearer(token, oidc.audience).catch(unavailable);
      return subject === null ? null : identify({ ...oidcProof(oidc.issuer, subject), ownerId });
    },
  };
}
