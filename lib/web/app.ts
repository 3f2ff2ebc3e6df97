import { STATUS_CODES } from 'node:http';
import { type Context, type Handler, Hono } from 'hono';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { assertRole } from '../http/context.ts';
import { asRefusal, problemResponse, retryAfter } from '../http/problem.ts';
import type { SignIn } from '../identity/sign-in/index.ts';
import { ID_PATTERN } from '../core/patterns.ts';
import { notFound, Refusal } from '../core/refusal.ts';
import type { Services } from '../pipeline/services.ts';
import { describeError } from '../core/log.ts';
import { restoreNotice } from '../operator/hold.ts';
import { readDeployment } from '../db/deployment.ts';
import { serveAsset } from './assets/serve.ts';
import { html } from './html.ts';
import { layout, plainLayout } from './layout.ts';
import { link, type PageRoute, type View, type Visit } from './page.ts';
import { PAGES } from './pages/index.ts';
import { invitationPage, signInPage } from './pages/sign-in.ts';
import { readPulse } from '../db/scope.ts';
import type { Trace } from '../http/app.ts';
import { pageHeaders, readFields } from './request.ts';

/** The page's script sends the pulse that it last saw, and gets a 204 if nothing has changed. */
const PULSE_HEADER = 'x-purser-pulse';

const statusOf = ({ status }: Refusal): ContentfulStatusCode => status as ContentfulStatusCode;

const fromScript = (c: Context): boolean =>
  c.req.header(PULSE_HEADER) !== undefined || c.req.header('accept') === 'application/json';

function errorView(refusal: Refusal): View {
  const title = refusal.status === 404 ? 'Nothing here' : (STATUS_CODES[refusal.status] ?? 'Error');
  return {
    title,
    body: html`<section class="card stack">
      <h1>${[400, 409, 410].includes(refusal.status) ? 'That did not go through' : title}</h1>
      <p>${refusal.message}</p>
      <div class="actions"><a class="button" href="/">Back to Purser</a></div>
    </section>`,
  };
}

async function run(route: PageRoute, visit: Visit): Promise<View | Response> {
  try {
    return await route.handle(visit);
  } catch (error) {
    const refusal = asRefusal(error, visit.services.log);
    if (!refusal || !route.onRefusal || fromScript(visit.c)) throw error;
    visit.c.header('retry-after', retryAfter(refusal));
    return { ...(await route.onRefusal(visit, refusal)), status: statusOf(refusal) };
  }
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

      const deployment = await readDeployment(db.sql);
      const { now, killSwitch } = deployment;
      const pulse = reading ? await readPulse(db.sql, caller, killSwitch, now) : null;
      const seen = c.req.header(PULSE_HEADER);
      if (seen === pulse) return c.body(null, 204);

      const fields = await readFields(c, signIn.ownKeys);
      const visit = {
        c,
        services,
        signIn,
        session,
        caller,
        id,
        fields,
        now,
        killSwitch,
        restored: restoreNotice(deployment),
        refreshing: seen !== undefined,
      };
      const view = await run(route, visit);
      return view instanceof Response ? view : c.html(await layout(visit, view, pulse), view.status);
    };

  const serveAnyone =
    (page: (c: Context, services: Services, signIn: SignIn) => Promise<View>): Handler =>
    async (c) => {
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
  app.get('/sign-in', pageHeaders, serveAnyone(signInPage));
  app.get('/invite', pageHeaders, serveAnyone(invitationPage));
  for (const route of PAGES) app.on(route.method, route.path, pageHeaders, serve(route));

  return app.onError(async (error, c) => {
    const refusal = asRefusal(error, log) ?? unexpected(c, error);
    if (fromScript(c)) return problemResponse(refusal);
    c.header('retry-after', retryAfter(refusal));
    if (refusal.status !== 401)
      return c.html(await plainLayout(services, errorView(refusal)), statusOf(refusal));
    const { pathname, search } = new URL(c.req.url);
    const query = c.req.method === 'POST' ? { error: 'signed_out' } : { next: pathname + search };
    return c.redirect(link('/sign-in', query), 303);
  });
}
