import { randomBytes } from 'node:crypto';
import type { Keypair } from '@stellar/stellar-sdk/base';
import { type Context, Hono } from 'hono';
import { cors } from 'hono/cors';
import * as z from 'zod';
import { accountIdSchema } from '../../core/address.ts';
import { parseWithSecrets, Refusal } from '../../core/refusal.ts';
import { idSchema } from '../../core/text.ts';
import { OwnerNotChosen } from './approvers.ts';
import { readForm } from './browser.ts';
import type * as Sep10 from './sep10.ts';
import type { Opening } from './sessions.ts';
import { assertOwnPage, localPath, requireSite } from './site.ts';
import { backToSignIn, type Parts, readJson } from './steps.ts';

const querySchema = z.object({
  account: accountIdSchema,
  home_domain: z.string().optional(),
  memo: z.never('is not taken: an account that people share cannot sign in').optional(),
});
const answerSchema = z.object({
  transaction: z.string().max(8192),
  owner: idSchema.optional(),
  next: z.unknown().optional(),
});

// It needs Stellar's XDR, which the api does not load until it must.
const sep10 = (): Promise<typeof Sep10> => import('./sep10.ts');

export function walletSteps({ services, access, sessions, browser, challenges }: Parts): Hono {
  const { networkPassphrase } = services.config;
  let key: Keypair | undefined;

  async function serverFor(c: Context): Promise<Sep10.Sep10Server> {
    const domain = requireSite(c, access).host;
    key ??= (await sep10()).serverKeyFrom(await challenges.keyFor('sep10'));
    return { key, domain, networkPassphrase };
  }

  async function prove(
    c: Context,
    { transaction, owner }: z.output<typeof answerSchema>,
  ): Promise<Required<Opening>> {
    const { readAnswer, assertControl } = await sep10();
    const answer = readAnswer(await serverFor(c), transaction);
    const { accounts } = await services.ledger.accounts([answer.account], []);
    assertControl(answer, accounts.get(answer.account));
    return {
      method: 'wallet',
      identity: answer.account,
      ownerId: owner ?? null,
      challenge: answer.hash.toString('hex'),
    };
  }

  /** A JWT, as SEP-10 asks. The API knows it by its hash, like any session, so its key is thrown away. */
  async function newApiToken(c: Context, { identity, challenge }: Required<Opening>): Promise<string> {
    const { SignJWT } = await import('jose/jwt/sign');
    return new SignJWT({ iss: requireSite(c, access).origin, sub: identity, jti: challenge })
      .setProtectedHeader({ alg: 'HS256' })
      .setIssuedAt()
      .setExpirationTime(`${access.sessionSeconds}s`)
      .sign(randomBytes(32));
  }

  // Wallets call these from their own origins. No cookie counts in them.
  const anyOrigin = cors();

  return new Hono()
    .get('/.well-known/stellar.toml', anyOrigin, async (c) => {
      const fields = {
        NETWORK_PASSPHRASE: networkPassphrase,
        WEB_AUTH_ENDPOINT: new URL('/sep10', requireSite(c, access)).href,
        SIGNING_KEY: (await serverFor(c)).key.publicKey(),
      };
      return c.text(
        Object.entries(fields)
          .map(([name, value]) => `${name} = ${JSON.stringify(value)}\n`)
          .join(''),
      );
    })
    .options('/sep10', anyOrigin)
    .get('/sep10', anyOrigin, async (c) => {
      const query = parseWithSecrets(querySchema, c.req.query());
      const server = await serverFor(c);
      if ((query.home_domain ?? server.domain) !== server.domain)
        throw new Refusal(400, 'invalid_request', `home_domain: must be ${server.domain}.`);
      return c.json({
        transaction: (await sep10()).buildChallenge(server, query.account),
        network_passphrase: networkPassphrase,
      });
    })
    .post('/sep10', anyOrigin, async (c) => {
      const isJson = c.req.header('content-type')?.includes('json');
      const answer = isJson
        ? await readJson(c, answerSchema)
        : parseWithSecrets(answerSchema, await readForm(c));
      const opening = await prove(c, answer);
      const token = await newApiToken(c, opening);
      await sessions.open('api', token, opening);
      return c.json({ token });
    })
    .post('/sign-in/wallet', async (c) => {
      assertOwnPage(c, access);
      const answer = await readJson(c, answerSchema);
      const next = localPath(answer.next);
      try {
        await browser.signIn(c, await prove(c, answer));
        return c.json({ next });
      } catch (error) {
        if (!(error instanceof OwnerNotChosen)) throw error;
        return c.json({ next: backToSignIn(error, next) });
      }
    });
}
