import type { Context } from 'hono';
import type * as z from 'zod';
import { assertReach, type RequestContext } from '../http/context.ts';
import { IDEMPOTENCY_KEY, idempotencyKey, PREFER, waitSeconds } from './headers.ts';
import type { Call, Route } from './route.ts';

// What the routes share that take work for an agent, and may wait for what comes of it.

export const submitting = (view: z.ZodType): Pick<Route, 'method' | 'headers' | 'replies'> => ({
  method: 'POST',
  headers: { ...IDEMPOTENCY_KEY, ...PREFER },
  replies: { 200: view, 202: view },
});

interface Submission {
  agentId: string;
  caller: RequestContext;
  input: unknown;
  idempotencyKey: string | undefined;
}

/** It refuses an agent that is out of the caller's reach. */
export async function submissionOf({
  c,
  services,
  caller,
  id,
  body,
}: Call<unknown, unknown>): Promise<Submission> {
  await assertReach(services, caller, id);
  return { agentId: id, caller, input: body, idempotencyKey: idempotencyKey(c) };
}

/** Only a caller who has asked to wait gets a 200. */
export const statusAfterWait = (c: Context, hasOutcome: boolean): 200 | 202 =>
  hasOutcome && waitSeconds(c) > 0 ? 200 : 202;
