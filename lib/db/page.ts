import { and, desc, lt, type SQL } from 'drizzle-orm';
import type { PgColumn, PgTable } from 'drizzle-orm/pg-core';
import type { Sql } from './database.ts';

/** Lists run newest first. A cursor is the position of the last row seen, so a page costs the same at any depth. */
export interface PageRequest {
  limit: number;
  cursor?: number | undefined;
}

export interface Page<Row> {
  data: Row[];
  nextCursor: string | null;
}

export const before = (position: PgColumn, { cursor }: PageRequest): SQL | undefined =>
  cursor === undefined ? undefined : lt(position, cursor);

/** `rows` come from a query with `limit + 1`: the extra row shows that there is more. */
export function toPage<Row>(
  rows: Row[],
  { limit }: PageRequest,
  positionOf: (row: Row) => number,
): Page<Row> {
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return { data: rows.slice(0, limit), nextCursor: last === undefined ? null : String(positionOf(last)) };
}

export const mapPage = <Row, View>(
  { data, nextCursor }: Page<Row>,
  view: (row: Row) => View,
): Page<View> => ({
  data: data.map((row) => view(row)),
  nextCursor,
});

/** One page of a table that has a `serial`. */
export async function selectPage<Table extends PgTable & { serial: PgColumn }>(
  db: Sql,
  table: Table,
  where: SQL | undefined,
  page: PageRequest,
): Promise<Page<Table['$inferSelect']>> {
  const rows = await db
    .select()
    .from<PgTable>(table)
    .where(and(where, before(table.serial, page)))
    .orderBy(desc(table.serial))
    .limit(page.limit + 1);
  return toPage(rows, page, ({ serial }) => Number(serial));
}
