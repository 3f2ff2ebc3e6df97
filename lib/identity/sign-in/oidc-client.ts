import { createRemoteJWKSet, customFetch as joseFetch, errors, jwtVerify } from 'jose';
import * as client from 'openid-client';
import { type Fetch, lockedFetch } from '../../core/http.ts';
import { OIDC_SUBJECT } from '../../wire/people.ts';
import type { OidcSettings } from '../settings.ts';

// Loaded on first use.

const LIMITS = { timeoutMs: 8000, maxBytes: 512 * 1024 };
const CLOCK_TOLERANCE_SECONDS = 30;

/** What one browser must remember between leaving for the provider and coming back. */
export interface Flow {
  state: string;
  nonce: string;
  verifier: string;
}

export interface OidcClient {
  authorizationUrl(redirectUri: string, flow: Flow): Promise<string>;
  /** Redeems the code in the callback's URL, and resolves to the ID token's subject. */
  redeem(callback: URL, flow: Flow): Promise<string>;
  /** Null for a token that is wrong in any way. Throws only when the provider's keys cannot be had. */
  subjectOfBearer(token: string, audience: string): Promise<string | null>;
}

/**
 * Post comes first where it is listed: Basic escapes a secret's "-", "." and "_", which Google does not undo.
 * Other providers list both, and take only the one that the client was registered with.
 */
function authMethods(metadata: client.ServerMetadata, secret: string | undefined): client.ClientAuth[] {
  if (!secret) return [client.None()];
  const listsPost = metadata.token_endpoint_auth_methods_supported?.includes('client_secret_post');
  return [...(listsPost ? [client.ClientSecretPost(secret)] : []), client.ClientSecretBasic(secret)];
}

/** A provider that does not know the client has not spent the code. */
const refusesClient = (error: unknown): boolean =>
  error instanceof client.WWWAuthenticateChallengeError ||
  (error instanceof client.ResponseBodyError && (error.status === 401 || error.error === 'invalid_client'));

export async function discover({
  issuer,
  clientId,
  clientSecret,
  algorithm,
}: OidcSettings): Promise<OidcClient> {
  const onLoopback = issuer.startsWith('http:');
  const through =
    (fetch: Fetch): client.CustomFetch =>
    (url, options) =>
      fetch(url, options as RequestInit);
  /** An endpoint may be on another host than its issuer, as Google's are, but is as secure. */
  const lockedTo = (endpoint = issuer): Fetch => {
    if (!endpoint.startsWith('https:') && !endpoint.startsWith(`${new URL(issuer).origin}/`))
      throw new Error('The provider names an endpoint without https.');
    return lockedFetch(endpoint, LIMITS);
  };

  const id = clientId ?? 'none';
  const ours = { id_token_signed_response_alg: algorithm, [client.clockTolerance]: CLOCK_TOLERANCE_SECONDS };
  const config = await client.discovery(new URL(issuer), id, ours, client.None(), {
    [client.customFetch]: through(lockedFetch(issuer, LIMITS)),
    execute: onLoopback ? [client.allowInsecureRequests] : [],
  });
  const metadata = config.serverMetadata();
  if (metadata.issuer !== issuer) throw new Error('OIDC_ISSUER must be exactly as the provider writes it.');
  if (!metadata.jwks_uri) throw new Error('The provider publishes no keys.');
  const keys = createRemoteJWKSet(new URL(metadata.jwks_uri), { [joseFetch]: lockedTo(metadata.jwks_uri) });

  async function exchange(callback: URL, { state, nonce, verifier }: Flow): Promise<string> {
    const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier };
    let refusal: unknown;
    for (const method of authMethods(metadata, clientSecret)) {
      const asClient = new client.Configuration(metadata, id, ours, method);
      asClient[client.customFetch] = through(lockedTo(metadata.token_endpoint));
      if (onLoopback) client.allowInsecureRequests(asClient);
      try {
        return (await client.authorizationCodeGrant(asClient, callback, checks)).id_token ?? '';
      } catch (error) {
        if (!refusesClient(error)) throw error;
        refusal = error;
      }
    }
    throw refusal;
  }

  async function subjectOf(token: string, audience: string): Promise<string | null> {
    if (!keys.fresh) await keys.reload();
    const checks = {
      issuer,
      audience,
      algorithms: [algorithm],
      requiredClaims: ['exp'],
      clockTolerance: CLOCK_TOLERANCE_SECONDS,
    };
    try {
      const { sub } = (await jwtVerify(token, keys, checks)).payload;
      return typeof sub === 'string' && OIDC_SUBJECT.test(sub) ? sub : null;
    } catch (error) {
      if (error instanceof errors.JOSEError) return null;
      throw error;
    }
  }

  return {
    async authorizationUrl(redirectUri, { state, nonce, verifier }) {
      const challenge = await client.calculatePKCECodeChallenge(verifier);
      const pkce = { code_challenge: challenge, code_challenge_method: 'S256' };
      return client.buildAuthorizationUrl(config, {
        redirect_uri: redirectUri,
        scope: 'openid',
        state,
        nonce,
        ...pkce,
      }).href;
    },
    async redeem(callback, flow) {
      const subject = await subjectOf(await exchange(callback, flow), id);
      if (subject === null) throw new Error('The ID token is not validly signed.');
      return subject;
    },
    subjectOfBearer: subjectOf,
  };
}
