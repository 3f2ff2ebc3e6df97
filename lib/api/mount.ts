import type { Context, Hono, MiddlewareHandler } from 'hono';
import { ID_PATTERN } from '../core/patterns.ts';
import { notFound, Refusal } from '../core/refusal.ts';
import { type HttpEnv, limitBody } from '../http/app.ts';
import { assertRole, developmentOwner, type RequestContext } from '../http/context.ts';
import { answerOnce } from './once.ts';
import { type ApiDeps, readCall, type Route } from './route.ts';
import { assertOpenToTask, rateKeyOf } from './task-access.ts';

type CallerEnv = HttpEnv & { Variables: { caller: RequestContext } };

const BEARER = /^Bearer +(\S+)$/i;

/** Cookies count for nothing here. A key that is given is always checked: a wrong one never falls back to development mode. */
async function authenticate({ signIn, devOwnerId }: ApiDeps, c: Context): Promise<RequestContext> {
  const header = c.req.header('authorization');
  if (header === undefined && devOwnerId !== null) return developmentOwner(devOwnerId);
  const token = BEARER.exec(header ?? '')?.[1];
  const caller = token === undefined ? null : await signIn.bearer(token, c.req.header('purser-owner'));
  if (!caller) throw new Refusal(401, 'unauthorized', 'Send a valid key as "Authorization: Bearer <key>".');
  return caller;
}

/** All that comes between a request and its handler. No body is read before its caller is let in. */
export function mountRoutes(app: Hono<HttpEnv>, deps: ApiDeps, routes: readonly Route[]): void {
  for (const route of routes) {
    const admitCaller: MiddlewareHandler<CallerEnv> = async (c, next) => {
      c.get('trace').route = route.path;
      const caller = await authenticate(deps, c);
      await deps.rateLimit(rateKeyOf(caller));
      assertRole(caller, route.roles);
      assertOpenToTask(caller, route);
      c.set('caller', caller);
      await next();
    };
    const limit = limitBody((route.body ?? route.rawBody)?.maxBytes);
    app.on(route.method, route.path, admitCaller, limit, async (c) => {
      const id = c.req.param('id');
      if (id && !ID_PATTERN.test(id)) throw notFound('resource');
      const call = await readCall(route, deps, c, c.get('caller'));
      return route.creates ? answerOnce(route, call) : route.handle(call);
    });
  }
}
