import type { Context } from 'hono';
import * as z from 'zod';
import { parseOrRefuse, Refusal } from '../core/refusal.ts';
import type { Services } from '../pipeline/services.ts';
import type { RequestContext, Role } from '../http/context.ts';
import { assertKnownQuery } from './query.ts';
import { IDEMPOTENCY_KEY } from './headers.ts';

export const DEFAULT_BODY_LIMIT = 64 * 1024;

export interface Call<Body, Query> {
  c: Context;
  services: Services;
  caller: RequestContext;
  /** The path's `:id`. */
  id: string;
  body: Body;
  query: Query;
}

export interface BodySpec<Body> {
  schema: z.ZodType<Body>;
  /** The `code` of its 400. */
  code?: string;
  maxBytes?: number;
}

export interface RouteSpec<Body, Query> {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  summary: string;
  roles: readonly Role[];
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

export const bodyCode = ({ body, rawBody }: Route): string => (body ?? rawBody)?.code ?? 'invalid_request';

export function checkInput(
  spec: Route,
  c: Context,
  raw: unknown,
): Pick<Call<unknown, unknown>, 'body' | 'query'> {
  assertKnownQuery(c, spec.query);
  // A PUT replaces, so an empty file sent by mistake must not pass for "all the defaults".
  if (raw === undefined && spec.method === 'PUT') throw new Refusal(400, bodyCode(spec), 'body: is empty.');
  return {
    body: spec.body ? parseOrRefuse(spec.body.schema, raw === undefined ? {} : raw, bodyCode(spec)) : raw,
    query: spec.query && parseOrRefuse(spec.query, c.req.query(), 'invalid_request'),
  };
}

const MAX_PAGE = 200;

export const pageQuery = z.object({
  limit: z.coerce.number().int().min(1).max(MAX_PAGE).default(50),
  cursor: z
    .string()
    .regex(/^\d{1,15}$/, 'must be the nextCursor of the page before')
    .transform(Number)
    .optional(),
});

export const pageOf = (item: z.ZodType): z.ZodType =>
  z.object({ data: z.array(item), nextCursor: z.string().nullable() });
