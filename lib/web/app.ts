import { type Context, type Handler, Hono } from 'hono';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { assertRole, hasRole, rolesAt } from '../http/context.ts';
import { asRefusal, problemResponse, retryAfter } from '../http/problem.ts';
import type { SignIn } from '../identity/sign-in/index.ts';
import { ID_PATTERN } from '../core/patterns.ts';
import { notFound, Refusal } from '../core/refusal.ts';
import type { Services } from '../pipeline/services.ts';
import { describeError } from '../core/log.ts';
import { restoreNotice } from '../operator/hold.ts';
import { readDeployment } from '../db/deployment.ts';
import { serveAsset } from './assets/serve.ts';
import { errorView } from './errors.ts';
import { Faults } from './faults.ts';
import { layout, plainLayout } from './layout.ts';
import { link, type PageRoute, type View, type Visit } from './page.ts';
import { PAGES } from './pages/index.ts';
import { invitationPage, signInPage } from './pages/sign-in.ts';
import { readPulse } from '../db/scope.ts';
import type { Trace } from '../http/app.ts';
import { assertKnownQuery, pageHeaders, readFields } from './request.ts';
import { addressFrom, routeAt } from './routing.ts';

/** The page's script sends the pulse that it last saw, and gets a 204 if nothing has changed. */
const PULSE_HEADER = 'x-purser-pulse';

/** No pulse is like it, so the page is drawn afresh the next time that it asks. */
const STALE = 'stale';

const statusOf = ({ status }: Refusal): ContentfulStatusCode => status as ContentfulStatusCode;

const fromScript = (c: Context): boolean =>
  c.req.header(PULSE_HEADER) !== undefined || c.req.header('accept') === 'application/json';

/** Answers a refused form with the page that it is on, as it was filled in. */
async function showAgain(route: PageRoute, visit: Visit, error: unknown): Promise<Response> {
  const { c, services, caller, address, fields, faults } = visit;
  const refusal = asRefusal(error, services.log);
  const found = route.page === undefined ? null : routeAt('GET', address.path);
  if (!refusal || !found || !hasRole(caller, rolesAt(found.route)) || fromScript(c)) throw error;
  if (refusal.status === 401 || (refusal.status === 404 && visit.id !== '')) throw error;
  faults.add(refusal);
  const again = { ...visit, id: found.id, fields: { ...address.query, ...fields } };
  const view = await found.route.handle(again);
  if (view instanceof Response) throw error;
  c.header('retry-after', retryAfter(refusal));
  return c.html(await layout(again, view, route.method === 'POST' ? STALE : null), statusOf(refusal));
}

/** The pages. Sessions are `signIn`'s; the limits on rate and size are those of whoever mounts this. */
export function createDashboard(services: Services, signIn: SignIn): Hono {
  const { db, log } = services;

  const serve =
    (route: PageRoute): Handler =>
    async (c) => {
      const reading = route.method === 'GET';
      const session = reading ? await signIn.session(c) : await signIn.authoriseChange(c);
      if (!session) throw new Refusal(401, 'signed_out', 'Your session has ended. Sign in again.');
      const { caller } = session;
      assertRole(caller, route);
      const id = c.req.param('id') ?? '';
      if (id !== '' && !ID_PATTERN.test(id)) throw notFound('resource');

      assertKnownQuery(c, route.query);

      const deployment = await readDeployment(db.sql);
      const { now, killSwitch, heldSince, holdReason } = deployment;
      const restored = restoreNotice(deployment);
      const hold = services.config.held || heldSince || restored ? { reason: restored ?? holdReason } : null;
      const pulse = reading ? `${await readPulse(db.sql, caller, killSwitch, now)}-${hold !== null}` : null;
      const seen = c.req.header(PULSE_HEADER);
      if (seen === pulse && !route.alwaysFresh?.(caller)) return c.body(null, 204);

      const { back, ...fields } = await readFields(c, signIn.ownKeys);
      const path = route.page?.replace(':id', id) ?? c.req.path;
      const address = addressFrom(back) ?? { path, query: reading ? fields : {} };
      const faults = new Faults();
      const refreshing = seen !== undefined;
      const visit = {
        c,
        services,
        signIn,
        session,
        caller,
        id,
        fields,
        faults,
        address,
        now,
        killSwitch,
        hold,
        refreshing,
      };
      let view: View | Response;
      try {
        view = await route.handle(visit);
      } catch (error) {
        return showAgain(route, visit, error);
      }
      if (view instanceof Response) return view;
      if (faults.refusal) return c.html(await layout(visit, view, null), statusOf(faults.refusal));
      return c.html(await layout(visit, view, pulse), view.status);
    };

  const serveAnyone =
    (page: (c: Context, services: Services, signIn: SignIn) => Promise<View>, query: string[]): Handler =>
    async (c) => {
      assertKnownQuery(c, query);
      const view = await page(c, services, signIn);
      return c.html(await plainLayout(services, view), view.status);
    };

  function unexpected(c: Context, error: Error): Refusal {
    const { requestId } = c.get('trace') as Trace;
    log.error('request_failed', { requestId, error: describeError(error) });
    const detail = `Something went wrong, in request ${requestId}. It may have taken effect: look before you repeat it.`;
    return new Refusal(500, 'internal_error', detail);
  }

  const app = new Hono();
  app.get('/assets/:name', pageHeaders, serveAsset);
  app.get('/sign-in', pageHeaders, serveAnyone(signInPage, ['next', 'owner', 'error']));
  app.get('/invite', pageHeaders, serveAnyone(invitationPage, ['token']));
  for (const route of PAGES) app.on(route.method, route.path, pageHeaders, serve(route));

  return app.onError(async (error, c) => {
    const refusal = asRefusal(error, log) ?? unexpected(c, error);
    if (fromScript(c)) return problemResponse(refusal);
    c.header('retry-after', retryAfter(refusal));
    const view = errorView(refusal.status, refusal.message, refusal.extras.onward as string | undefined);
    if (refusal.status !== 401) return c.html(await plainLayout(services, view), statusOf(refusal));
    const { pathname, search } = new URL(c.req.url);
    const query = c.req.method === 'POST' ? { error: 'signed_out' } : { next: pathname + search };
    return c.redirect(link('/sign-in', query), 303);
  });
}
