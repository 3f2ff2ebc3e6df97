import { AsyncLocalStorage } from 'node:async_hooks';

// One id follows a request into each log line and each message that it causes. It decides nothing.

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;
const storage = new AsyncLocalStorage<string | undefined>();

export const currentRequestId = (): string | undefined => storage.getStore();

export const underRequest = <Result>(requestId: string | null | undefined, work: () => Result): Result =>
  storage.run(requestId ?? undefined, work);

/** For work that serves many requests, whichever of them began it. */
export const underNoRequest = <Result>(work: () => Result): Result => underRequest(null, work);

export function withRequestId(message: unknown): unknown {
  const requestId = currentRequestId();
  return requestId === undefined ? message : { ...(message as object), requestId };
}

/** A sender could put any text there, so only what looks like an id is believed. */
export function underMessage<Result>(message: unknown, work: () => Result): Result {
  const { requestId } = Object(message) as { requestId?: unknown };
  return underRequest(typeof requestId === 'string' && UUID.test(requestId) ? requestId : null, work);
}
