import * as z from 'zod';
import { integer } from '../endpoint.ts';
import { INVALID_PARAMS, INVALID_REQUEST, type Rpc } from './json-rpc.ts';

/** RPC's default `max-transactions-limit`, which an operator may lower. */
const LARGEST_PAGE = 200;
/** The codes for a ledger outside the node's history, and for a limit above its own. */
const REFUSALS = [INVALID_REQUEST, INVALID_PARAMS];

export interface Page<Item> {
  transactions: Item[];
  latestLedger: number;
  cursor: string;
  /** More may follow. A page that is not full has reached the end of `latestLedger`. */
  full: boolean;
}

export type Place = { startLedger: number } | { cursor: string };

/** Null if the node refuses, as it does for a place outside its history. */
export type ReadPage = <Item>(place: Place, item: z.ZodType<Item>) => Promise<Page<Item> | null>;

/** `getTransactions`, in pages as large as the server allows. */
export function rpcPages(rpc: Rpc): ReadPage {
  let allowed = LARGEST_PAGE;
  return async (place, item) => {
    const schema = z.object({
      transactions: z.array(item).nullable(),
      latestLedger: integer.default(0),
      cursor: z.string(),
    });
    for (let limit = allowed; ; allowed = limit) {
      const params =
        'cursor' in place ? { pagination: { ...place, limit } } : { ...place, pagination: { limit } };
      const outcome = await rpc.exchange('getTransactions', params, schema, REFUSALS);
      if ('result' in outcome) {
        const transactions = outcome.result.transactions ?? [];
        return { ...outcome.result, transactions, full: transactions.length >= limit };
      }
      const named = Number(/limit must not exceed ([1-9]\d*)/.exec(outcome.message)?.[1] ?? limit);
      if (named >= limit) return null;
      limit = named;
    }
  };
}
