import { inArray } from 'drizzle-orm';
import type { Runtime } from '../core/runtime.ts';
import type { Database, Sql } from '../db/database.ts';
import { readDeployment } from '../db/deployment.ts';
import { agents } from '../db/schema/agents.ts';
import { intents, type StoredIntent } from '../db/schema/intents.ts';

// Waiting is polling, since LISTEN reaches neither a Lambda nor a client of a transaction-mode pooler.

const FIRST_PAUSE_MS = 25;
const LONGEST_PAUSE_MS = 8 * FIRST_PAUSE_MS;

const sleepUntil = (runtime: Runtime, time: number): Promise<void> =>
  runtime.sleep(Math.max(0, time - runtime.now()));

/** Each read falls on a multiple of its pause, so callers that began apart come to read at the same times. */
async function poll<Value>(
  runtime: Runtime,
  seconds: number,
  first: Value,
  readAt: (time: number) => Promise<Value | undefined>,
  isDone: (value: Value) => boolean,
): Promise<Value> {
  const deadline = runtime.now() + seconds * 1000;
  let [value, time] = [first, 0];
  for (
    let pause = FIRST_PAUSE_MS;
    !isDone(value) && runtime.now() < deadline;
    pause = Math.min(pause * 2, LONGEST_PAUSE_MS)
  ) {
    if (runtime.mayWait && !(await runtime.mayWait())) break;
    // A timer may fire a millisecond early.
    time = (Math.floor(Math.max(runtime.now(), time) / pause) + 1) * pause;
    value = (await readAt(time)) ?? value;
  }
  return value;
}

/** Reads again until `isDone` or the time is up, and returns the last value read. Each caller reads alone. */
export const waitFor = <Value>(
  runtime: Runtime,
  seconds: number,
  first: Value,
  read: () => Promise<Value | undefined>,
  isDone: (value: Value) => boolean,
): Promise<Value> => poll(runtime, seconds, first, (time) => sleepUntil(runtime, time).then(read), isDone);

export type SharedWait<Row> = (
  services: { db: Database; runtime: Runtime },
  seconds: number,
  first: Row,
  isDone: (row: Row) => boolean,
) => Promise<Row>;

interface Batch<Row> {
  ids: Set<string>;
  rows: Promise<Map<string, Row>>;
}

/**
 * `waitFor` on rows, with one query for all of a process's callers whose read falls at the same time. A query
 * runs only while a caller awaits it, so none is left for a Lambda to freeze.
 */
export function sharedWait<Row extends { id: string }>(
  readRows: (db: Sql, ids: string[]) => Promise<Row[]>,
): SharedWait<Row> {
  const byDatabase = new WeakMap<Database, Map<number, Batch<Row>>>();
  return ({ db, runtime }, seconds, first, isDone) => {
    const batches = byDatabase.get(db) ?? new Map<number, Batch<Row>>();
    byDatabase.set(db, batches);

    async function run(time: number, ids: Set<string>): Promise<Map<string, Row>> {
      await sleepUntil(runtime, time).finally(() => batches.delete(time));
      return new Map((await readRows(db.sql, [...ids])).map((row) => [row.id, row]));
    }
    async function readAt(time: number): Promise<Row | undefined> {
      const ids = batches.get(time)?.ids ?? new Set<string>();
      const rows = batches.get(time)?.rows ?? run(time, ids);
      batches.set(time, { ids: ids.add(first.id), rows });
      return (await rows).get(first.id);
    }
    return poll(runtime, seconds, first, readAt, isDone);
  };
}

export const awaitIntent = sharedWait<StoredIntent>((db, ids) =>
  db.select().from(intents).where(inArray(intents.id, ids)),
);

export const awaitAgent = sharedWait((db, ids) => db.select().from(agents).where(inArray(agents.id, ids)));

const awaitDeployment = sharedWait(async (db) => [{ id: '', key: (await readDeployment(db)).channelKey }]);

/** Null if the signer has not made it in time. */
export const awaitChannelKey = async (
  services: { db: Database; runtime: Runtime },
  seconds: number,
): Promise<string | null> =>
  (await awaitDeployment(services, seconds, { id: '', key: null }, ({ key }) => key !== null)).key;
