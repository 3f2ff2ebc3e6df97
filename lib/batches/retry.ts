import { and, eq, gte, inArray, type SQL, sql } from 'drizzle-orm';
import { maySee } from '../budgets/tasks.ts';
import { Refusal } from '../core/refusal.ts';
import { findBatch } from '../db/batches.ts';
import type { Sql } from '../db/database.ts';
import { type Batch, batches } from '../db/schema/batches.ts';
import { intents, REFERENCE_TAKEN } from '../db/schema/intents.ts';
import { admitBatch } from '../pipeline/batches/admit.ts';
import { findHolders } from '../pipeline/batches/repeats.ts';
import type { Row } from '../pipeline/batches/rows.ts';
import type { Caller } from '../pipeline/caller.ts';
import type { Services } from '../pipeline/services.ts';
import type { RowFault } from '../wire/batches.ts';
import { readRows } from './batches.ts';

const REPLACED =
  'A later batch with this reference has another payment to its address, which may be its correction.';
const ADVICE = 'To retry the rest, name these rows in "except".';

/** It keeps its reference, and pays the same address whatever its payee's name has come to mean. */
function requestOf({ intent }: Row): object {
  const { type: _, payee: _name, account: _payer, payWith, ...row } = intent;
  return { ...row, payWith: payWith && { asset: payWith.asset, max: payWith.max } };
}

/** Its failed rows whose reference nothing has taken since, as an earlier retry would have. */
async function readRetriable(db: Sql, batch: Batch): Promise<Row[]> {
  const unpaid = and(
    inArray(intents.status, ['failed', 'denied']),
    sql`error ->> 'code' is distinct from 'already_paid'`,
  );
  const failed = await readRows(db, batch, unpaid);
  const holders = await findHolders(
    db,
    batch.agentId,
    failed.flatMap(({ intent }) => intent.reference ?? []),
  );
  return failed.filter(({ intent }) => !holders.has(intent.reference ?? ''));
}

/**
 * A correction of a row's memo or asset has another reference, and a payee's several rows may change theirs. So
 * these rows may have been replaced by one that was sent to their address, under the batch's reference, since.
 */
async function findReplaced(db: Sql, batch: Batch, rows: Row[]): Promise<RowFault[]> {
  const { id, agentId, reference, retryOf, createdAt } = batch;
  if (reference === null) return [];
  const original = retryOf && (await findBatch(db, retryOf));
  if (original) return findReplaced(db, original, rows);
  const sent = (when: SQL, which?: SQL): Promise<{ to: string; payment: string }[]> => {
    const run = and(eq(batches.agentId, agentId), eq(batches.reference, reference), when);
    return db
      .select({
        to: sql<string>`intent ->> 'destination'`,
        payment: sql<string>`reference || ' ' || (intent ->> 'amount')`,
      })
      .from(intents)
      .where(and(inArray(intents.batchId, db.select({ id: batches.id }).from(batches).where(run)), which));
  };
  const own = new Set((await sent(eq(batches.id, id))).map(({ payment }) => payment));
  const since = await sent(gte(batches.createdAt, createdAt), REFERENCE_TAKEN);
  const payees = new Set(since.filter(({ payment }) => !own.has(payment)).map(({ to }) => to));
  return rows
    .filter(({ intent }) => intent.reference?.startsWith(`${reference}/`) && payees.has(intent.destination))
    .map(({ index }) => ({ index, code: 'duplicate_payment', detail: REPLACED }));
}

/** A new batch of its failed and denied rows, judged and approved afresh. With none left, the latest such batch. */
export async function retryBatch(
  services: Services,
  batch: Batch,
  caller: Caller,
  except: number[] = [],
): Promise<Batch> {
  const db = services.db.sql;
  const retries = (): Promise<Batch[]> =>
    db.select().from(batches).where(eq(batches.retryOf, batch.id)).orderBy(batches.serial);
  const round = (await retries()).length;
  const skipped = new Set(except);
  const rows = (await readRetriable(db, batch)).filter(({ index }) => !skipped.has(index));
  if (rows.length === 0) {
    const latest = (await retries()).at(-1);
    if (latest && maySee(caller, latest)) return latest;
    throw new Refusal(409, 'nothing_to_retry', 'No row of this batch has failed and is still unpaid.');
  }
  const replaced = await findReplaced(db, batch, rows);
  if (replaced.length > 0) {
    const detail = `No row was retried: ${replaced.length} of ${rows.length} may have been paid since. ${ADVICE}`;
    throw new Refusal(409, 'duplicate_payment', detail, { rows: replaced });
  }
  const notes = { reason: batch.reason ?? undefined, reference: batch.reference ?? undefined };
  return admitBatch(services, {
    agentId: batch.agentId,
    caller,
    input: { payments: rows.map(requestOf), ...notes },
    // Retries that race are one request. No caller's key holds a line break.
    idempotencyKey: `retry\n${batch.id}\n${round}`,
    retryOf: batch.id,
  }).catch((error: unknown) => {
    if (!(error instanceof Refusal) || !error.extras.rows) throw error;
    // The caller knows the rows by their places in the first batch.
    const faults = (error.extras.rows as RowFault[]).map((fault) => ({
      ...fault,
      index: rows[fault.index]?.index,
    }));
    const detail = `${error.message.replace(/payments\.\d+: /, '')} ${ADVICE}`;
    throw new Refusal(error.status, error.code, detail, { ...error.extras, rows: faults });
  });
}
