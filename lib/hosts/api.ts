import { randomUUID } from 'node:crypto';
import type { Hono, MiddlewareHandler } from 'hono';
import { refuseAfterReset } from '../operator/network-reset.ts';
import type { Services } from '../pipeline/services.ts';
import type { Logger } from '../core/log.ts';
import type { AccessSettings } from './settings/access.ts';
import { readDeployment } from '../db/deployment.ts';
import { createAuthenticate } from '../api/auth.ts';
import { loopbackOnly } from '../http/loopback.ts';
import { type ApiEnv, type ApiDeps, mountRoutes, newApp, type Trace } from '../api/mount.ts';
import { databaseUnavailable } from '../http/problem.ts';
import { assertKnownQuery } from '../api/query.ts';
import { createRateLimit } from '../http/rate-limit.ts';
import { intentRoutes } from '../api/routes/intents.ts';
import { createSignIn } from '../identity/sign-in/index.ts';

/** The path is logged as its pattern: a caller's own text never reaches the log. */
function logRequests(log: Logger): MiddlewareHandler<ApiEnv> {
  return async (c, next) => {
    const trace: Trace = { requestId: randomUUID() };
    const started = performance.now();
    c.set('trace', trace);
    await next();
    c.res.headers.set('x-request-id', trace.requestId);
    if (!c.res.headers.has('cache-control')) c.res.headers.set('cache-control', 'no-store');
    const ms = Math.round(performance.now() - started);
    log.info('request', { ...trace, method: c.req.method, status: c.res.status, ms });
  };
}

export function createDoors(services: Services, access: AccessSettings): ApiDeps {
  const signIn = createSignIn(services, access);
  return {
    services,
    signIn,
    authenticate: createAuthenticate(signIn, access),
    rateLimit: createRateLimit(access.rateLimitPerMinute),
  };
}

/** The api function. It starts with only the routes of intents, and loads the rest when first asked for it. */
export function createApi(services: Services, access: AccessSettings): Hono<ApiEnv> {
  const deps = createDoors(services, access);
  const app = newApp(services);
  app.use(logRequests(services.log));
  if (access.devOwnerId !== null) app.use(loopbackOnly);

  app.get('/health', async (c) => {
    assertKnownQuery(c);
    const deployment = await readDeployment(services.db.sql).catch(() => {
      throw databaseUnavailable();
    });
    refuseAfterReset(deployment);
    return c.json({ status: 'ok' });
  });
  mountRoutes(app, deps, intentRoutes);

  let rest: Promise<Hono<ApiEnv>> | undefined;
  return app.notFound(async (c) => {
    rest ??= import('./api-rest.ts').then(({ createRest }) => createRest(deps));
    return (await rest).fetch(c.req.raw, { ...(c.env as object), trace: c.get('trace') });
  });
}
