import { and, eq, gt, inArray, or, type SQL, sql } from 'drizzle-orm';
import { hasWords } from '../agents/intent-search.ts';
import { Refusal } from '../core/refusal.ts';
import type { Failure, IntentStatus } from '../core/status.ts';
import { type Counts, countRows, totalsOfBatch } from '../db/batches.ts';
import type { Actor } from '../db/chain.ts';
import type { Sql } from '../db/database.ts';
import { type Page, type PageRequest, selectPage, toPage } from '../db/page.ts';
import { agents } from '../db/schema/agents.ts';
import { type Batch, batches } from '../db/schema/batches.ts';
import { intents, type StoredIntent } from '../db/schema/intents.ts';
import { chosenAgents, type Scope } from '../db/scope.ts';
import type { PaymentIntent } from '../kinds/payment.ts';
import type { Row } from '../pipeline/batches/rows.ts';
import { readBatch } from '../pipeline/batches/progress.ts';
import { cancelRows } from '../pipeline/batches/status.ts';
import type { Services } from '../pipeline/services.ts';
import { failure } from '../pipeline/status.ts';
import { changeAgent } from '../pipeline/unit-of-work.ts';
import type { BatchStatus, BatchView } from '../wire/batches.ts';

/** Nothing but funds, or a person, will move it. */
async function waitingOf(db: Sql, { id, status }: Batch, counts: Counts): Promise<Failure | null> {
  if (status !== 'running' || counts.signing + counts.submitted > 0) return null;
  const short = sql`status = 'queued' and error ->> 'code' = 'awaiting_funds'`;
  const [stuck] = await db
    .select({ error: intents.error })
    .from(intents)
    .where(
      and(
        eq(intents.batchId, id),
        or(short, counts.queued === 0 ? eq(intents.status, 'dead_letter') : undefined),
      ),
    )
    .orderBy(intents.batchIndex)
    .limit(1);
  return stuck?.error ?? null;
}

export async function batchView(db: Sql, batch: Batch): Promise<BatchView> {
  const { id, agentId, status, hash, head, decision } = batch;
  const counts = await countRows(db, id);
  return {
    id,
    agentId,
    status,
    hash,
    count: head.count,
    totals: totalsOfBatch(batch),
    counts,
    decision,
    approvalId: batch.approvalId ?? undefined,
    waiting: await waitingOf(db, batch, counts),
    reason: batch.reason ?? undefined,
    reference: batch.reference ?? undefined,
    retryOf: batch.retryOf ?? undefined,
    createdAt: batch.createdAt.toISOString(),
    updatedAt: batch.updatedAt.toISOString(),
  };
}

export interface BatchFilter {
  agentId?: string | undefined;
  status?: BatchStatus | undefined;
  reference?: string | undefined;
  keyId?: string | undefined;
}

export function listBatches(db: Sql, scope: Scope, page: PageRequest & BatchFilter): Promise<Page<Batch>> {
  const { agentId, status, reference, keyId } = page;
  const reachable = db.select({ id: agents.id }).from(agents).where(chosenAgents(scope, { agentId }));
  const wanted = and(
    inArray(batches.agentId, reachable),
    status && eq(batches.status, status),
    reference === undefined ? undefined : eq(batches.reference, reference),
    keyId === undefined ? undefined : eq(batches.keyId, keyId),
  );
  return selectPage(db, batches, wanted, page);
}

export async function readRows(db: Sql, { id }: Batch, which: SQL | undefined): Promise<Row[]> {
  const found = await db
    .select({ index: intents.batchIndex, intent: intents.intent })
    .from(intents)
    .where(and(eq(intents.batchId, id), which))
    .orderBy(intents.batchIndex);
  return found.map(({ index, intent }) => ({ index: index ?? 0, intent: intent as PaymentIntent }));
}

/** In the order in which they were given. */
export async function listRows(
  db: Sql,
  batchId: string,
  page: PageRequest & { status?: IntentStatus | undefined; search?: string | undefined },
): Promise<Page<StoredIntent>> {
  const { status, search, cursor, limit } = page;
  const found = await db
    .select({ row: intents })
    .from(intents)
    .innerJoin(agents, eq(agents.id, intents.agentId))
    .where(
      and(
        eq(intents.batchId, batchId),
        cursor === undefined ? undefined : gt(intents.batchIndex, sql`${cursor}::bigint`),
        status && eq(intents.status, status),
        search ? hasWords(search) : undefined,
      ),
    )
    .orderBy(intents.batchIndex)
    .limit(limit + 1);
  return toPage(
    found.map(({ row }) => row),
    page,
    ({ batchIndex }) => batchIndex ?? 0,
  );
}

/** Cancels the rows that are not yet signed. */
export function cancelBatch(services: Services, { id, agentId }: Batch, actor: Actor): Promise<Batch> {
  return changeAgent(services, agentId, actor, async (unit) => {
    const batch = await readBatch(unit.locked, id);
    if (batch.status === 'done')
      throw new Refusal(409, 'wrong_status', 'This batch is done, so nothing of it can be cancelled.');
    if (batch.status === 'rejected' || batch.status === 'expired')
      throw new Refusal(409, 'wrong_status', `This batch is already ${batch.status}.`);
    return cancelRows(unit, batch, failure('cancelled', `Its batch was cancelled by the ${actor.role}.`));
  });
}
