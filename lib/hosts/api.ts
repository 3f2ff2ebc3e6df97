import type { Hono } from 'hono';
import type { Services } from '../pipeline/services.ts';
import { loopbackOnly } from '../http/loopback.ts';
import { mountRoutes } from '../api/mount.ts';
import { createRateLimit } from '../http/rate-limit.ts';
import { intentRoutes } from '../api/routes/intents.ts';
import { createSignIn } from '../identity/sign-in/index.ts';
import type { AccessSettings } from '../identity/settings.ts';
import { type HttpEnv, logRequests, newApp } from '../http/app.ts';
import { serveHealth } from '../api/health.ts';
import type { ApiDeps } from '../api/route.ts';

export const createApiDeps = (services: Services, access: AccessSettings): ApiDeps => ({
  services,
  signIn: createSignIn(services, access),
  devOwnerId: access.devOwnerId,
  rateLimit: createRateLimit(access.rateLimitPerMinute),
  // Loaded on first use, so that the function's start does not pay for the SDK.
  answerMcp: async (request, message, caller) =>
    (await import('../mcp/http.ts')).answerMcp(
      request,
      message,
      caller,
      services.log,
      services.runtime.mayWait,
    ),
});

/** The api function. It starts with only the routes of intents, and loads the rest when first asked for it. */
export function createApi(services: Services, access: AccessSettings): Hono<HttpEnv> {
  const deps = createApiDeps(services, access);
  const app = newApp(services);
  app.use(logRequests(services.log));
  if (access.devOwnerId !== null) app.use(loopbackOnly);

  app.get('/health', serveHealth(services));
  mountRoutes(app, deps, intentRoutes);

  let rest: Promise<Hono<HttpEnv>> | undefined;
  return app.notFound(async (c) => {
    rest ??= import('./api-rest.ts').then(({ createRest }) => createRest(deps));
    return (await rest).fetch(c.req.raw, { ...(c.env as object), trace: c.get('trace') });
  });
}
