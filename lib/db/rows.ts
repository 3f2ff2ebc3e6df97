import { getTableColumns, getTableName, type SQL, sql } from 'drizzle-orm';
import { toSnakeCase } from 'drizzle-orm/casing';
import type { PgTable } from 'drizzle-orm/pg-core';

// Rows as JSON, so that one statement can read or write several tables: each round trip is time under a lock.

interface Column {
  key: string;
  name: string;
  sqlType: string;
  dataType: string;
}

export type Row<Table extends PgTable> = Omit<Table['$inferSelect'], 'serial'>;

export interface JsonRows<Table extends PgTable> {
  name: string;
  /** A row of the table, under its own name. */
  select: SQL;
  parse: (json: unknown) => Row<Table>;
  /** Inserts the rows in `json`. With `key`, one that is there already is replaced. */
  save: (json: SQL) => SQL;
}

export function jsonRows<Table extends PgTable>(table: Table, key?: string): JsonRows<Table> {
  const name = getTableName(table);
  const columns = Object.entries(getTableColumns(table)).flatMap(([field, column]): Column[] =>
    column.generatedIdentity
      ? []
      : [{ key: field, name: toSnakeCase(field), sqlType: column.getSQLType(), dataType: column.dataType }],
  );
  const list = (write: (column: Column) => string): SQL => sql.raw(columns.map(write).join(', '));
  const converted = columns.filter(({ dataType }) => dataType === 'bigint' || dataType === 'date');
  const replace = sql`on conflict (${sql.raw(key ?? '')}) do update set ${list((c) => `"${c.name}" = excluded."${c.name}"`)}`;
  return {
    name,
    // As text, since a JSON number is rounded when it is parsed.
    select: sql`json_build_object(${list((c) => `'${c.key}', ${name}."${c.name}"${c.dataType === 'bigint' ? '::text' : ''}`)})`,
    parse(json) {
      const row = json as Record<string, unknown>;
      for (const { key: field, dataType } of converted) {
        const text = row[field] as string | null;
        if (text !== null) row[field] = dataType === 'date' ? new Date(text) : BigInt(text);
      }
      return row as Row<Table>;
    },
    save: (json) => sql`
      insert into ${table} (${list((c) => `"${c.name}"`)})
      select * from json_to_recordset(${json}::text::json) as given (${list((c) => `"${c.key}" ${c.sqlType}`)})
      ${key === undefined ? undefined : replace}`,
  };
}

export const toJson = (value: unknown): string =>
  JSON.stringify(value, (_, member: unknown) => (typeof member === 'bigint' ? String(member) : member));

/** The same for rows whose big integers are all columns. A replacer, called for every nested value, is far slower. */
export const rowsToJson = (rows: readonly object[]): string =>
  JSON.stringify(
    rows.map((row) => {
      const copy: Record<string, unknown> = { ...row };
      for (const key in copy) if (typeof copy[key] === 'bigint') copy[key] = String(copy[key]);
      return copy;
    }),
  );
