import type { Context } from 'hono';
import { keyWithin } from '../budgets/tasks.ts';
import type { RequestContext } from '../http/context.ts';
import { createOnce, type CreationRequest } from '../pipeline/create-once.ts';
import { givenIdempotencyKey } from './headers.ts';
import type { Call, Route } from './route.ts';

/** Undefined without an `Idempotency-Key`. */
export async function attemptOf(c: Context, caller: RequestContext): Promise<CreationRequest | undefined> {
  const idempotencyKey = givenIdempotencyKey(c);
  if (idempotencyKey === undefined) return undefined;
  const text = (await c.req.text()).trim();
  return {
    ownerId: caller.ownerId,
    path: c.req.path,
    idempotencyKey: keyWithin(caller, idempotencyKey),
    credential: c.req.header('authorization')?.split(' ').at(-1) ?? '',
    request: text === '' ? null : JSON.parse(text),
  };
}

/** Runs a creating route's handler, or gives the reply that it gave under this `Idempotency-Key`. */
export async function answerOnce(route: Route, call: Call<unknown, unknown>): Promise<Response> {
  const attempt = await attemptOf(call.c, call.caller);
  const { status, body } = await createOnce(call.services, attempt, async (services) => {
    const response = await route.handle({ ...call, services });
    const made = response.body && ((await response.json()) as { id?: string });
    return { id: made?.id, status: response.status, body: made };
  });
  return body ? Response.json(body, { status }) : new Response(null, { status });
}
