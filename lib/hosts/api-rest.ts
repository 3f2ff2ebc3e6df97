import type { Hono } from 'hono';
import { notFound } from '../core/refusal.ts';
import { createDashboard } from '../web/app.ts';
import { type ApiEnv, type ApiDeps, mountPages, mountRoutes, newApp, type Trace } from '../api/mount.ts';
import { openApiDocument } from '../api/openapi.ts';
import { problemResponse } from '../http/problem.ts';
import { assertKnownQuery } from '../api/query.ts';
import { ROUTES } from '../api/routes/index.ts';
import { keySteps } from '../identity/sign-in/key.ts';
import { passkeySteps } from '../identity/sign-in/passkeys.ts';
import { walletSteps } from '../identity/sign-in/wallet.ts';

/** Every route and page. It is reached only through `createApi`, which logs and screens the request. */
export function createRest(deps: ApiDeps): Hono<ApiEnv> {
  const app = newApp(deps.services);
  app.use((c, next) => {
    c.set('trace', (c.env as { trace: Trace }).trace);
    return next();
  });
  let document: object | undefined;
  app.get('/openapi.json', (c) => {
    assertKnownQuery(c);
    return c.json((document ??= openApiDocument(ROUTES)));
  });
  mountRoutes(app, deps, ROUTES);
  const { parts } = deps.signIn;
  for (const steps of [keySteps(parts), parts.oidcSteps, walletSteps(parts), passkeySteps(parts)])
    mountPages(app, deps, steps);
  mountPages(app, deps, createDashboard(deps.services, deps.signIn));
  return app.notFound(() => problemResponse(notFound('route')));
}
