import { INT64_MAX } from '../entries.ts';
import { firstIndex, positionOf } from '../history.ts';
import type { Recorded } from '../history.ts';
import type { Json } from './format.ts';
import { badField } from './problems.ts';

const MAX_LIMIT = 200;

export interface PageQuery {
  url: URL;
  ascending: boolean;
  limit: number;
  /** Records come strictly after this position, in the order asked for. */
  cursor: bigint;
  /** An effect's token goes on with its place in the operation. */
  effect: number;
  includeFailed: boolean;
}

function splitToken(token: string): [position: bigint, effect: number] {
  const [position = '', effect = Infinity] = token.split('-');
  return [BigInt(position), Number(effect)];
}

function read(url: URL, name: string, valid: RegExp, reason: string): string | undefined {
  const value = url.searchParams.get(name) || undefined;
  if (value && !valid.test(value)) throw badField(name, reason);
  return value;
}

export function readLimit(url: URL): number {
  const limit = Number(read(url, 'limit', /^\d+$/, 'unparseable value') ?? 10);
  if (limit < 1 || limit > MAX_LIMIT) throw badField('limit', `limit must be from 1 to ${MAX_LIMIT}`);
  return limit;
}

export function readPageQuery(url: URL, latestLedger: number): PageQuery {
  const ascending = read(url, 'order', /^(asc|desc)$/, 'order must be asc or desc') !== 'desc';
  const limit = readLimit(url);
  const given = read(url, 'cursor', /^(now|\d{1,19}(-\d{1,9})?)$/, 'cursor must be a paging token');
  const start = ascending ? 0n : INT64_MAX;
  const [cursor, effect] = splitToken(
    given === 'now' ? String(positionOf(latestLedger + 1) - 1n) : (given ?? String(start)),
  );
  const includeFailed = read(url, 'include_failed', /^(true|false)$/, 'unparseable value') === 'true';
  return { url, ascending, limit, cursor, effect, includeFailed };
}

export function* ledgersFrom(
  { ascending, cursor }: PageQuery,
  oldest: number,
  latest: number,
): Generator<number> {
  const near = Math.min(latest, Math.max(oldest, Number(cursor >> 32n)));
  for (let ledger = near; ledger >= oldest && ledger <= latest; ledger += ascending ? 1 : -1) yield ledger;
}

/** Starts at the cursor's own transaction, whose later operations may still be due. */
export function* transactionsFrom(
  query: PageQuery,
  all: readonly Recorded[],
  oldest: number,
): Generator<Recorded> {
  const first = firstIndex(all, ({ ledger }) => ledger >= oldest);
  const near = firstIndex(all, ({ ledger, order }) => positionOf(ledger, order) > query.cursor) - 1;
  const step = query.ascending ? 1 : -1;
  for (
    let index = query.ascending ? Math.max(first, near) : near;
    index >= first && index < all.length;
    index += step
  ) {
    const transaction = all[index] as Recorded;
    if (transaction.successful || query.includeFailed) yield transaction;
  }
}

/** `present` gives an item's records in ascending order. */
export function page<Item>(query: PageQuery, items: Iterable<Item>, present: (item: Item) => Json[]): Json {
  const { url, ascending, limit, cursor } = query;
  const records: Json[] = [];
  for (const item of items) {
    const due = present(item).filter(({ paging_token }) => {
      const [position, effect] = splitToken(paging_token as string);
      if (position === cursor) return ascending ? effect > query.effect : effect < query.effect;
      return ascending ? position > cursor : position < cursor;
    });
    records.push(...(ascending ? due : due.reverse()).slice(0, limit - records.length));
    if (records.length === limit) break;
  }
  const link = (from: Json | undefined, forwards: boolean): Json => {
    const target = new URL(url);
    target.searchParams.set('cursor', (from?.paging_token as string) ?? url.searchParams.get('cursor') ?? '');
    target.searchParams.set('limit', String(limit));
    target.searchParams.set('order', forwards ? 'asc' : 'desc');
    return { href: target.href };
  };
  return {
    _links: {
      self: link(undefined, ascending),
      next: link(records.at(-1), ascending),
      prev: link(records[0], !ascending),
    },
    _embedded: { records },
  };
}
