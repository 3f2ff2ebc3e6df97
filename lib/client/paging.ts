import { get, type Send } from './transport.ts';

export interface Page<Item> {
  data: Item[];
  nextCursor: string | null;
}

export interface PageOptions {
  limit?: number | undefined;
  cursor?: string | null | undefined;
}

/** Sends nothing until it is used: `for await` walks every page, and `page()` reads one. */
export interface List<Item> extends AsyncIterable<Item> {
  page(options?: PageOptions): Promise<Page<Item>>;
}

export interface TagFilter {
  /** Each must match. */
  tag?: Record<string, string> | undefined;
}

/** A filter, as a query takes it. */
export function withTagList({ tag = {}, ...filter }: TagFilter = {}): object {
  const pairs = Object.entries(tag).map((pair) => pair.join(':'));
  return { ...filter, tag: pairs.join(',') || undefined };
}

const LARGEST_PAGE = 200;

export function list<Item>(send: Send, path: string, filter?: object): List<Item> {
  const page = (options?: PageOptions): Promise<Page<Item>> => get(send, path, { ...filter, ...options });
  return {
    page,
    async *[Symbol.asyncIterator]() {
      let cursor: string | null = null;
      do {
        const next: Page<Item> = await page({ limit: LARGEST_PAGE, cursor });
        yield* next.data;
        cursor = next.nextCursor;
      } while (cursor !== null);
    },
  };
}
