import type { Context } from 'hono';
import * as z from 'zod';
import { onNetwork } from '../core/asset.ts';
import { parseOrRefuse, Refusal } from '../core/refusal.ts';
import type { Services } from '../pipeline/services.ts';
import type { ListedRole, RequestContext } from '../http/context.ts';
import type { SignIn } from '../identity/sign-in/index.ts';
import type { RateLimit } from '../http/rate-limit.ts';
import { assertKnownQuery } from './query.ts';
import { IDEMPOTENCY_KEY } from './headers.ts';
import { parseJsonBody } from './json-body.ts';

/** Answers one MCP message for an agent, whose routes `api` serves. */
type AnswerMcp = (
  request: Request,
  message: unknown,
  caller: { agentId: string; api: (url: string, init: RequestInit) => Response | Promise<Response> },
) => Promise<Response>;

export interface ApiDeps {
  services: Services;
  signIn: SignIn;
  /** Set only in development mode, where a request without a key is this owner. */
  devOwnerId: string | null;
  rateLimit: RateLimit;
  answerMcp: AnswerMcp;
}

export interface Call<Body, Query> extends ApiDeps {
  c: Context;
  caller: RequestContext;
  /** The path's `:id`. */
  id: string;
  body: Body;
  query: Query;
}

interface BodySpec<Body> {
  schema: z.ZodType<Body>;
  /** The `code` of its 400. */
  code?: string;
  maxBytes?: number;
}

export interface RouteSpec<Body, Query> {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  summary: string;
  roles: readonly ListedRole[];
  body?: BodySpec<Body>;
  /** Documents a body that the handler passes on unchecked, to whatever is its judge. */
  rawBody?: BodySpec<unknown>;
  query?: z.ZodType<Query>;
  /** Request headers that it honours, with what each means. */
  headers?: Record<string, string>;
  /**
   * Makes it honour `Idempotency-Key`. The handler must write through its call's `services`, and after its first
   * transaction use no network and wait for nothing: all that it does commits with the record of its reply.
   */
  creates?: true;
  /** Null for a reply with no JSON body. */
  replies: Record<number, z.ZodType | null>;
  /** A media type that a reply may have instead of JSON. */
  otherReplies?: Record<number, string>;
  handle(call: Call<Body, Query>): Promise<Response>;
}

/** One value both mounts a route and documents it, so the two cannot drift apart. */
export type Route = RouteSpec<unknown, unknown>;

export const route = <Body = undefined, Query = undefined>(spec: RouteSpec<Body, Query>): Route =>
  spec.creates ? { ...spec, headers: { ...IDEMPOTENCY_KEY, ...spec.headers } } : spec;

/** Reads and checks the request's body and query. */
export async function readCall(
  spec: Route,
  deps: ApiDeps,
  c: Context,
  caller: RequestContext,
): Promise<Call<unknown, unknown>> {
  const declared = spec.body ?? spec.rawBody;
  const code = declared?.code ?? 'invalid_request';
  const raw = declared && parseJsonBody(await c.req.arrayBuffer(), code, deps.signIn.ownKeys);
  assertKnownQuery(c, spec.query);
  // A PUT replaces, so an empty file sent by mistake must not pass for "all the defaults".
  if (raw === undefined && spec.method === 'PUT') throw new Refusal(400, code, 'body: is empty.');
  return onNetwork(deps.services.config.networkPassphrase, () => ({
    ...deps,
    c,
    caller,
    id: c.req.param('id') ?? '',
    body: spec.body ? parseOrRefuse(spec.body.schema, raw === undefined ? {} : raw, code) : raw,
    query: spec.query && parseOrRefuse(spec.query, c.req.query(), 'invalid_request'),
  }));
}
