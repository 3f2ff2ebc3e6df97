import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { POSTGRES_BIN } from './postgres.ts';

const databases = new Set();
let ahead = 0;

// It blocks, so that nothing in this process runs while the two clocks differ.
function setDatabaseClock(url) {
  const definition = `create or replace function database_now() returns timestamptz language sql stable
    return date_trunc('milliseconds', statement_timestamp() + interval '${ahead} milliseconds')`;
  // The call fails if the function has been renamed, where the definition would quietly make a new one.
  execFileSync(join(POSTGRES_BIN, 'psql'), ['-Xq', '-c', `select database_now(); ${definition}`, url]);
}

/** Has a migrated Postgres database keep this process's time, until the function that it returns is called. */
export function followClock(url) {
  databases.add(url);
  if (ahead !== 0) setDatabaseClock(url);
  return () => void databases.delete(url);
}

function moveTo(ms) {
  if (ms === ahead) return;
  ahead = ms;
  for (const url of databases) setDatabaseClock(url);
}

/**
 * Lets a test skip a wait. The sandbox, the signer and PGlite all read this process's `Date.now`, and the
 * Postgres of `startPurser` follows it. It is no spy, which would keep each of millions of calls.
 */
export function takeClock() {
  const real = Date.now;
  Date.now = () => real() + ahead;
  return {
    skip: (ms) => moveTo(ahead + ms),
    giveBack: () => {
      Date.now = real;
      moveTo(0);
    },
  };
}
