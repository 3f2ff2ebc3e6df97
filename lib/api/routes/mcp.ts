import { Hono } from 'hono';
import { Refusal } from '../../core/refusal.ts';
import { describeError } from '../../core/log.ts';
import type { RequestContext } from '../../http/context.ts';
import { asRefusal, problemResponse } from '../../http/problem.ts';
import { type ApiDeps, readCall, type Route, route } from '../route.ts';
import { rpcSchema } from '../../wire/mcp.ts';
import { assertOpenToTask } from '../task-access.ts';

const roles = ['agent'] as const;

/** The agent's own routes, in this process, for a caller who has been let in already. */
function apiFor(routes: readonly Route[], deps: ApiDeps, caller: RequestContext): Hono {
  const { log } = deps.services;
  const api = new Hono();
  for (const spec of routes) {
    if (spec.roles.includes('agent'))
      api.on(spec.method, spec.path, async (c) => {
        assertOpenToTask(caller, spec);
        return spec.handle(await readCall(spec, deps, c, caller));
      });
  }
  return api.onError((error) => {
    const refusal = asRefusal(error, log);
    if (!refusal) log.error('request_failed', { route: '/mcp', error: describeError(error) });
    return problemResponse(refusal ?? new Refusal(500, 'internal_error', 'Something went wrong.'));
  });
}

const notAllowed = (method: 'GET' | 'DELETE'): Route =>
  route({
    method,
    path: '/mcp',
    summary: 'Not offered: the MCP server has no sessions and no streams',
    roles,
    replies: { 405: null },
    handle: async ({ c }) => c.body(null, 405, { allow: 'POST' }),
  });

export const mcpRoutes = (routes: readonly Route[]): Route[] => [
  route({
    method: 'POST',
    path: '/mcp',
    summary: 'The Model Context Protocol, over stateless Streamable HTTP',
    roles,
    // No body is declared, so the API's strict reading of JSON waits for a tool's own request. A fraction
    // is lawful in MCP, and a model can mend a tool's error but never sees a 400.
    replies: { 200: rpcSchema, 202: null, 400: rpcSchema, 404: rpcSchema, 406: rpcSchema, 415: rpcSchema },
    otherReplies: { 200: 'text/event-stream' },
    async handle({ c, caller, ...deps }) {
      // By host alone, since TLS may end in front of this server.
      const origin = c.req.header('origin');
      if (origin !== undefined && origin.replace(/^https?:\/\//, '') !== new URL(c.req.url).host)
        throw new Refusal(403, 'foreign_origin', 'Origin: a page of another site may not call this server.');
      const body: unknown = await c.req.json().catch(() => {
        throw new Refusal(400, 'invalid_request', 'body: must be a JSON-RPC message.');
      });
      // A batch would be many calls for the price of one under the rate limit.
      if (Array.isArray(body))
        throw new Refusal(400, 'invalid_request', 'body: must be one message, not a batch.');

      const api = apiFor(routes, deps, caller);
      return deps.answerMcp(c.req.raw, body, {
        agentId: caller.agentIds?.[0] ?? '',
        api: (url, init) => api.request(url, init),
      });
    },
  }),
  notAllowed('GET'),
  notAllowed('DELETE'),
];
