import * as z from 'zod';
import { type EndpointOptions, openEndpoint } from '../endpoint.ts';
import type { LedgerUnavailableError } from '../ledger.ts';

export const INVALID_REQUEST = -32600;
export const METHOD_NOT_FOUND = -32601;
export const INVALID_PARAMS = -32602;
export const INTERNAL_ERROR = -32603;

/** The message is the server's own, and may hold a token: never show it. */
type Outcome<T> = { result: T } | { code: number; message: string };

export interface Rpc {
  call<T>(method: string, params: object | undefined, result: z.ZodType<T>): Promise<T>;
  /** Like `call`, but null when the server answers with one of the `expected` error codes. */
  attempt<T>(method: string, params: object, result: z.ZodType<T>, expected: number[]): Promise<T | null>;
  /** Like `attempt`, but gives that error. */
  exchange<T>(method: string, params: object, result: z.ZodType<T>, expected: number[]): Promise<Outcome<T>>;
  unavailable(what: string): LedgerUnavailableError;
}

const answer = z.object({
  result: z.unknown().optional(),
  error: z.object({ code: z.int(), message: z.string().catch('') }).nullish(),
});

export function openRpc(url: string, options: EndpointOptions): Rpc {
  const endpoint = openEndpoint('Stellar RPC', url, options);

  async function send<T>(
    method: string,
    params: object | undefined,
    schema: z.ZodType<T>,
  ): Promise<Outcome<T>> {
    const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method, params });
    const reply = await endpoint.send({ post: { type: 'application/json', body } });
    const { result, error } = endpoint.read(reply, answer);
    return error ?? { result: endpoint.read({ ...reply, json: result }, schema) };
  }

  function unwrap<T>(method: string, outcome: Outcome<T>): T {
    if ('code' in outcome) throw endpoint.unavailable(`answered ${method} with error ${outcome.code}`);
    return outcome.result;
  }

  const exchange: Rpc['exchange'] = async (method, params, schema, expected) => {
    const outcome = await send(method, params, schema);
    return 'code' in outcome && expected.includes(outcome.code)
      ? outcome
      : { result: unwrap(method, outcome) };
  };

  return {
    exchange,
    call: async (method, params, schema) => unwrap(method, await send(method, params, schema)),
    async attempt(method, params, schema, expected) {
      const outcome = await exchange(method, params, schema, expected);
      return 'code' in outcome ? null : outcome.result;
    },
    unavailable: (what) => endpoint.unavailable(what),
  };
}
