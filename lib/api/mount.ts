import { Hono, type MiddlewareHandler } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { ID_PATTERN } from '../core/patterns.ts';
import { notFound, Refusal } from '../core/refusal.ts';
import type { Services } from '../pipeline/services.ts';
import { describeError } from '../core/log.ts';
import type { Authenticate } from './auth.ts';
import { hasRole, type RequestContext } from '../http/context.ts';
import { parseJsonBody } from './json-body.ts';
import { answerOnce } from './once.ts';
import { asRefusal, problemResponse } from '../http/problem.ts';
import { addressOf, type RateLimit } from '../http/rate-limit.ts';
import { bodyCode, checkInput, DEFAULT_BODY_LIMIT, type Route } from './route.ts';
import type { SignIn } from '../identity/sign-in/index.ts';

/** What a request's log line needs. Whichever route takes the request fills in its pattern. */
export interface Trace {
  requestId: string;
  route?: string;
}

export interface ApiEnv {
  Variables: { trace: Trace; caller: RequestContext; signIn: SignIn };
}

export interface ApiDeps {
  services: Services;
  signIn: SignIn;
  authenticate: Authenticate;
  rateLimit: RateLimit;
}

/** An app in which every error becomes a problem reply. */
export function newApp({ log }: Services): Hono<ApiEnv> {
  return new Hono<ApiEnv>().onError((error, c) => {
    const refusal = asRefusal(error, log);
    if (refusal) return problemResponse(refusal);
    const { requestId } = c.get('trace');
    log.error('request_failed', { requestId, error: describeError(error) });
    const detail = `Something went wrong, in request ${requestId}. It may have taken effect: repeat it with the same Idempotency-Key.`;
    return problemResponse(new Refusal(500, 'internal_error', detail));
  });
}

function limitBody(maxSize = DEFAULT_BODY_LIMIT): MiddlewareHandler {
  const onError = (): never => {
    throw new Refusal(413, 'too_large', `body: must be at most ${maxSize / 1024} KiB.`);
  };
  const counting = bodyLimit({ maxSize, onError });
  // `bodyLimit` opens a web stream even when the length is stated, which costs more than the policy does.
  return (c, next) => {
    const stated = c.req.header('transfer-encoding') ? undefined : c.req.header('content-length');
    return stated !== undefined && Number(stated) <= maxSize ? next() : counting(c, next);
  };
}

export function mountRoutes(app: Hono<ApiEnv>, deps: ApiDeps, routes: readonly Route[]): void {
  const { services, signIn, authenticate, rateLimit } = deps;
  const admitCaller =
    ({ path, roles }: Route): MiddlewareHandler<ApiEnv> =>
    async (c, next) => {
      c.get('trace').route = path;
      const caller = await authenticate(c);
      await rateLimit(caller.credentialId);
      if (!hasRole(caller, roles))
        throw new Refusal(403, 'forbidden', `This needs the role ${roles.join(' or ')}.`);
      c.set('caller', caller);
      c.set('signIn', signIn);
      await next();
    };

  for (const route of routes) {
    const limit = limitBody((route.body ?? route.rawBody)?.maxBytes);
    app.on(route.method, route.path, admitCaller(route), limit, async (c) => {
      const id = c.req.param('id') ?? '';
      if (id !== '' && !ID_PATTERN.test(id)) throw notFound('resource');
      const raw =
        (route.body ?? route.rawBody) &&
        parseJsonBody(await c.req.arrayBuffer(), bodyCode(route), signIn.ownKeys);
      const call = { c, services, caller: c.get('caller'), id, ...checkInput(route, c, raw) };
      return route.creates ? answerOnce(route, call) : route.handle(call);
    });
  }
}

/** Pages and sign-in steps decide for themselves who may use them. */
export function mountPages(app: Hono<ApiEnv>, { signIn, rateLimit }: ApiDeps, pages: Hono): void {
  const admitVisitor =
    (path: string): MiddlewareHandler<ApiEnv> =>
    async (c, next) => {
      c.get('trace').route = path;
      await rateLimit((await signIn.session(c))?.caller.credentialId ?? addressOf(c));
      await next();
    };

  const mounted = new Map(pages.routes.map((route) => [`${route.method} ${route.path}`, route]));
  for (const { method, path } of mounted.values()) app.on(method, path, admitVisitor(path), limitBody());
  app.route('/', pages);
}
