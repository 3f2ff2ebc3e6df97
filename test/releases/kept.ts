import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { gunzipSync } from 'node:zlib';
import { sql } from 'drizzle-orm';

export const run = promisify(execFile);

const HERE = new URL('.', import.meta.url);

export const THIS_RELEASE = JSON.parse(readFileSync(new URL('../../package.json', HERE), 'utf8')).version;
export const RELEASES = readdirSync(HERE).filter((name) => /^\d+\.\d+\.\d+/.test(name));
export const REWRITE = 'Run .ci/keep-release, after raising the version if this one has been released.';

export const keptFile = (release, name) => fileURLToPath(new URL(`${release}/${name}`, HERE));

export const readKept = async (release, name) =>
  JSON.parse(gunzipSync(await readFile(keptFile(release, `${name}.json.gz`))));

export async function cleanUp(cleanups) {
  for (const cleanup of cleanups.splice(0).toReversed()) await cleanup();
}

/** Every row by table. Each value is text, so that no number is rounded. */
export const readTables = (db) =>
  db.transaction(async (tx) => {
    const rowsOf = async (text) => (await tx.execute(sql.raw(text))).rows;
    await rowsOf("set local time zone 'UTC'");
    const tables = {};
    for (const { name } of await rowsOf(
      "select tablename as name from pg_tables where schemaname = 'public'",
    )) {
      const asText = 'select jsonb_object_agg(key, value) from jsonb_each_text(to_jsonb(t))';
      tables[name] = (await rowsOf(`select (${asText}) as row from "${name}" t`)).map(({ row }) => row);
    }
    return tables;
  });

/** Tables that a release's fixtures may leave empty, each with the reason. */
const LEFT_EMPTY: Record<string, string> = {
  follower_lease: 'It has a row only while a process is following the ledger.',
  wanted_trustlines: 'It has a row only until the account has that trustline.',
};

export const emptyTables = (tables) =>
  Object.keys(tables).filter((name) => tables[name].length === 0 && !LEFT_EMPTY[name]);
