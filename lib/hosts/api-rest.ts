import type { Hono, MiddlewareHandler } from 'hono';
import { notFound } from '../core/refusal.ts';
import { createDashboard } from '../web/app.ts';
import { problemsAsPages } from '../web/errors.ts';
import { mountRoutes } from '../api/mount.ts';
import { openApiDocument } from '../api/openapi.ts';
import { problemResponse } from '../http/problem.ts';
import { assertKnownQuery } from '../api/query.ts';
import { ROUTES } from '../api/routes/index.ts';
import { keySteps } from '../identity/sign-in/key.ts';
import { passkeySteps } from '../identity/sign-in/passkeys.ts';
import { walletSteps } from '../identity/sign-in/wallet.ts';
import { type HttpEnv, limitBody, newApp, type Trace } from '../http/app.ts';
import type { ApiDeps } from '../api/route.ts';
import { addressOf } from '../http/rate-limit.ts';

/** Pages and sign-in steps decide for themselves who may use them. */
function mountPages(app: Hono<HttpEnv>, { signIn, rateLimit }: ApiDeps, pages: Hono): void {
  const admitVisitor =
    (path: string): MiddlewareHandler<HttpEnv> =>
    async (c, next) => {
      c.get('trace').route = path;
      await rateLimit((await signIn.session(c))?.caller.credentialId ?? addressOf(c));
      await next();
    };

  const mounted = new Map(pages.routes.map((route) => [`${route.method} ${route.path}`, route]));
  for (const { method, path } of mounted.values()) app.on(method, path, admitVisitor(path), limitBody());
  app.route('/', pages);
}

/** Every route and page. It is reached only through `createApi`, which logs and screens the request. */
export function createRest(deps: ApiDeps): Hono<HttpEnv> {
  const app = newApp(deps.services);
  app.use((c, next) => {
    c.set('trace', (c.env as { trace: Trace }).trace);
    return next();
  });
  app.use(problemsAsPages(deps.services));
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
