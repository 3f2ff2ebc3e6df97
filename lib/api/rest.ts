import type { Hono } from 'hono';
import { notFound } from '../intent/refusal.ts';
import { createDashboard } from '../web/app.ts';
import { type ApiEnv, type Doors, mountPages, mountRoutes, newApp, type Trace } from './mount.ts';
import { openApiDocument } from './openapi.ts';
import { problemResponse } from './problem.ts';
import { assertKnownQuery } from './query.ts';
import { ROUTES } from './routes/index.ts';
import { keySteps } from './sign-in/key.ts';
import { passkeySteps } from './sign-in/passkeys.ts';
import { walletSteps } from './sign-in/wallet.ts';

/** Every route and page. It is reached only through `createApi`, which logs and screens the request. */
export function createRest(doors: Doors): Hono<ApiEnv> {
  const app = newApp(doors.services);
  app.use((c, next) => {
    c.set('trace', (c.env as { trace: Trace }).trace);
    return next();
  });
  let document: object | undefined;
  app.get('/openapi.json', (c) => {
    assertKnownQuery(c);
    return c.json((document ??= openApiDocument(ROUTES)));
  });
  mountRoutes(app, doors, ROUTES);
  const { parts } = doors.signIn;
  for (const steps of [keySteps(parts), parts.oidcSteps, walletSteps(parts), passkeySteps(parts)])
    mountPages(app, doors, steps);
  mountPages(app, doors, createDashboard(doors.services, doors.signIn));
  return app.notFound(() => problemResponse(notFound('route')));
}
