import type { MiddlewareHandler } from 'hono';
import type { Services } from '../pipeline/services.ts';
import { html } from './html.ts';
import { plainLayout } from './layout.ts';
import type { View } from './page.ts';
import { pageHeaders } from './request.ts';
import { pageOfForm } from './routing.ts';

const TITLES: Partial<Record<number, string>> = {
  403: 'That is not open to you',
  404: 'Nothing here',
  429: 'Too many requests',
  500: 'Something went wrong',
  503: 'Purser cannot answer just now',
};

/** `onward` is the page that was meant, where one is known. */
export function errorView(status: number, detail: string, onward?: string): View {
  const title = TITLES[status] ?? 'That did not go through';
  return {
    title,
    body: html`<section class="card stack">
      <h1>${title}</h1>
      <p>${detail}</p>
      <div class="actions">
        ${onward && html`<a class="button primary" href="${onward}">Go on without it</a>`}
        <a class="button" href="/">Back to Purser</a>
      </div>
    </section>`,
  };
}

/** Someone who browses never meets JSON: not for a mistyped path, a rate limit or a stale sign-out. */
export const problemsAsPages =
  (services: Services): MiddlewareHandler =>
  async (c, next) => {
    await next();
    if (!c.req.header('accept')?.includes('text/html') || /^\/(?:v1\/|mcp$)/.test(c.req.path)) return;
    if (c.res.headers.get('content-type') !== 'application/problem+json') return;
    const { status } = c.res;
    const page = status === 404 && c.req.method === 'GET' && pageOfForm(c.req.path);
    const { detail } = (await c.res.clone().json()) as { detail: string };
    const view = errorView(status, status === 404 ? 'Purser has no page at this address.' : detail);
    c.res = page
      ? c.redirect(page, 303)
      : new Response(String(await plainLayout(services, view)), {
          status,
          headers: { 'content-type': 'text/html; charset=utf-8' },
        });
    await pageHeaders(c, async () => {});
  };
