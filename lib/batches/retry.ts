import { and, eq, inArray, notInArray } from 'drizzle-orm';
import { Refusal } from '../core/refusal.ts';
import type { IntentStatus } from '../core/status.ts';
import type { Sql } from '../db/database.ts';
import { type Batch, batches } from '../db/schema/batches.ts';
import { intents } from '../db/schema/intents.ts';
import type { PaymentIntent } from '../kinds/payment.ts';
import { admitBatch } from '../pipeline/batches/admit.ts';
import { findHolders } from '../pipeline/batches/repeats.ts';
import type { Caller } from '../pipeline/caller.ts';
import type { Services } from '../pipeline/services.ts';
import type { RowFault } from '../wire/batches.ts';

const FAILED: IntentStatus[] = ['failed', 'denied'];
/** A retry's row that ended so was never tried, and its original may be retried again. */
const UNTRIED: IntentStatus[] = ['rejected', 'expired', 'cancelled'];

/** It pays the address that the first was for, whatever its payee's name has come to mean. */
function requestOf({ type: _, payee: __, account: ___, payWith, ...row }: PaymentIntent): object {
  return { ...row, payWith: payWith && { asset: payWith.asset, max: payWith.max } };
}

/** Its failed rows that no earlier retry has taken, and whose reference nothing else has taken since. */
async function readRetriable(
  db: Sql,
  { id, agentId }: Batch,
  earlier: Batch[],
): Promise<{ id: string; index: number; intent: PaymentIntent }[]> {
  const retried = await db
    .select({ key: intents.idempotencyKey })
    .from(intents)
    .where(
      and(
        inArray(
          intents.batchId,
          earlier.map((each) => each.id),
        ),
        notInArray(intents.status, UNTRIED),
      ),
    );
  const taken = new Set(retried.map(({ key }) => key?.split('\n')[1]));
  const failed = await db
    .select({
      id: intents.id,
      index: intents.batchIndex,
      intent: intents.intent,
      reference: intents.reference,
    })
    .from(intents)
    .where(and(eq(intents.batchId, id), inArray(intents.status, FAILED)))
    .orderBy(intents.batchIndex);
  const holders = await findHolders(
    db,
    agentId,
    failed.flatMap(({ reference }) => reference ?? []),
  );
  return failed
    .filter((row) => !taken.has(row.id) && !holders.has(row.reference ?? ''))
    .map((row) => ({ id: row.id, index: row.index ?? 0, intent: row.intent as PaymentIntent }));
}

/**
 * A new batch of its failed and denied rows, judged and approved afresh. Each is retried once: a repeat gets the
 * latest retry, and what fails there is retried from there.
 */
export async function retryBatch(
  services: Services,
  batch: Batch,
  caller: Caller,
  except: number[] = [],
): Promise<Batch> {
  const { sql } = services.db;
  const earlier = await sql
    .select()
    .from(batches)
    .where(eq(batches.retryOf, batch.id))
    .orderBy(batches.serial);
  const skipped = new Set(except);
  const rows = (await readRetriable(sql, batch, earlier)).filter(({ index }) => !skipped.has(index));
  const latest = earlier.at(-1);
  if (rows.length === 0 && latest) return latest;
  if (rows.length === 0)
    throw new Refusal(409, 'nothing_to_retry', 'No row of this batch has failed and is still unpaid.');
  const { reason, reference } = batch;
  return admitBatch(services, {
    agentId: batch.agentId,
    caller,
    input: {
      payments: rows.map(({ intent }) => requestOf(intent)),
      reason: reason ?? undefined,
      reference: reference ?? undefined,
    },
    retry: {
      of: batch.id,
      round: earlier.length,
      rowKeys: rows.map(({ id }) => `retry\n${id}\n${earlier.length}`),
    },
  }).catch((error: unknown) => {
    if (!(error instanceof Refusal) || !error.extras.rows) throw error;
    // The caller knows the rows by their places in the first batch.
    const faults = (error.extras.rows as RowFault[]).map((fault) => ({
      ...fault,
      index: rows[fault.index]?.index,
    }));
    const detail = `${error.message.replace(/payments\.\d+: /, '')} To retry the rest, name these rows in "except".`;
    throw new Refusal(error.status, error.code, detail, { ...error.extras, rows: faults });
  });
}
