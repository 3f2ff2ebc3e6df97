import { and, eq, sql } from 'drizzle-orm';
import { keyWithin, taskIdOf } from '../../budgets/tasks.ts';
import { hashOf } from '../../core/hash.ts';
import { idempotencyMismatch, Refusal } from '../../core/refusal.ts';
import type { Failure } from '../../core/status.ts';
import { addressOf } from '../../db/agents.ts';
import { findBatchByKey } from '../../db/batches.ts';
import { one, type Sql } from '../../db/database.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { type Batch, BATCH_OPEN, batches } from '../../db/schema/batches.ts';
import { batchHash, batchTree, MAX_BATCH_ROWS } from '../../kinds/batch.ts';
import { payerOf } from '../../kinds/bound.ts';
import { countsTowardPause } from '../../policy/decision.ts';
import { newIntent, readAdmissionFacts } from '../admission.ts';
import { refusalToAsk, takeTurnToAsk } from '../approvals/attention.ts';
import { countFailure } from '../automatic-pause.ts';
import { type Caller, keyRevoked } from '../caller.ts';
import type { LockedAgent } from '../locked-agent.ts';
import { reserve } from '../scopes.ts';
import type { Services } from '../services.ts';
import { failure, recordIntent } from '../status.ts';
import { changeAgent, type UnitOfWork } from '../unit-of-work.ts';
import { openBatchApproval } from './approval.ts';
import { forecastBatch } from './forecast.ts';
import { type Judged, judgeBatch } from './judge.ts';
import { recordBatch } from './progress.ts';
import { type BatchRequest, prepareRows, readBatchRequest } from './rows.ts';
import { releaseRows } from './status.ts';

/** Of one agent's open batches together. */
const MAX_OPEN_ROWS = 4 * MAX_BATCH_ROWS;
const OPEN_RETRY_SECONDS = 60;

export interface NewBatch {
  agentId: string;
  caller: Caller;
  /** Unchecked: gate 1 is the judge. */
  input: unknown;
  idempotencyKey?: string | undefined;
  retryOf?: string;
}

type Keyed = Pick<Batch, 'idempotencyKey' | 'requestHash'>;

/** What a batch would meet now. */
export interface Prospect extends Judged {
  agent: Agent;
  /** What the agent's other intents have reserved, in stroops by asset. */
  promised: Map<string, bigint>;
}

export async function readPromised(locked: LockedAgent): Promise<Map<string, bigint>> {
  const promised = new Map<string, bigint>();
  for (const asset of Object.keys((await locked.policy()).limits))
    promised.set(asset, (await locked.budget(asset)).held);
  return promised;
}

async function refusalOfRoom(locked: LockedAgent, { rows, decision }: Judged): Promise<Refusal | null> {
  const { open } = one(
    await locked.tx
      .select({ open: sql`coalesce(sum((head ->> 'count')::int), 0)`.mapWith(Number) })
      .from(batches)
      .where(and(eq(batches.agentId, locked.agent.id), BATCH_OPEN)),
  );
  if (open + rows.length <= MAX_OPEN_ROWS) return decision.result === 'allow' ? null : refusalToAsk(locked);
  const detail = `An agent’s open batches may have ${MAX_OPEN_ROWS} rows together. Send this again when one has ended.`;
  return new Refusal(429, 'too_many_rows', detail, { retryAfterSeconds: OPEN_RETRY_SECONDS });
}

async function prospectOf(locked: LockedAgent, judged: Judged): Promise<Prospect> {
  const refusal = judged.refusal ?? (await refusalOfRoom(locked, judged));
  return { ...judged, refusal, agent: locked.agent, promised: await readPromised(locked) };
}

/** Holds, records and counts nothing. */
export async function judgeOnly(services: Services, { agentId, caller, input }: NewBatch): Promise<Prospect> {
  const request = readBatchRequest(services, input);
  const resolve = await prepareRows(services, agentId, request);
  return changeAgent(services, agentId, caller, async (unit) =>
    prospectOf(unit.locked, await judgeBatch(unit, caller, request, await resolve(unit.locked), false)),
  );
}

async function findRepeat(db: Sql, agentId: string, keyed: Keyed): Promise<Batch | undefined> {
  const earlier =
    keyed.idempotencyKey === null ? undefined : await findBatchByKey(db, agentId, keyed.idempotencyKey);
  if (!earlier || earlier.requestHash === keyed.requestHash) return earlier;
  throw idempotencyMismatch('batch');
}

/** One record, and one failure at most, however many rows were denied. */
async function recordDenial(
  unit: UnitOfWork,
  caller: Caller,
  judged: Judged,
  { message }: Refusal,
): Promise<void> {
  const { decision, faults } = judged;
  unit.locked.record({
    event: 'batch.denied',
    decision,
    error: failure('policy_denied', message),
    details: { rowsAtFault: faults.length, taskId: taskIdOf(caller) ?? undefined },
  });
  if (countsTowardPause(decision.rule)) await countFailure(unit, caller);
}

async function store(
  unit: UnitOfWork,
  { caller, retryOf }: NewBatch,
  { reason, reference, ...keyed }: Keyed & Pick<BatchRequest, 'reason' | 'reference'>,
  { rows, decision }: Judged,
  wouldFail: Failure | null,
): Promise<Batch> {
  const { locked, services } = unit;
  const { agent, now } = locked;
  const batchId = services.runtime.newId('bat');
  const sender = { submittedBy: caller.subject, keyId: caller.keyId };
  // Every row has a reference, which its retry keeps and the signer remembers. So a request that is sent again to
  // a restored database must give the same ones.
  const run = hashOf('purser/batch-run/1', [agent.id, keyed.idempotencyKey ?? batchId]).slice(0, 20);
  const origin = { ...sender, idempotencyKey: null, requestHash: null, untrustedValues: null };
  const made = rows.map(({ index, intent: given, draws }) => {
    const intent = { ...given, reference: given.reference ?? `batch-${run}/${index}` };
    const row = newIntent(services, agent, intent, decision, { ...origin, reference: intent.reference }, now);
    return { row: { ...row, batchId, batchIndex: index }, draws };
  });
  const payer = payerOf({ intent: one(rows).intent, agentAddress: addressOf(agent) });
  const { head } = batchTree(
    { network: services.config.networkPassphrase, payer, batchId },
    made.map(({ row }) => row),
  );
  let batch: Batch = {
    id: batchId,
    agentId: agent.id,
    head,
    hash: batchHash(head),
    status: 'running',
    decision,
    approvalId: null,
    reason: reason ?? null,
    reference: reference ?? null,
    retryOf: retryOf ?? null,
    failureCounted: false,
    shortSince: null,
    restUntil: null,
    ...sender,
    ...keyed,
    createdAt: now,
    updatedAt: now,
  };
  await locked.tx.insert(batches).values(batch);
  recordBatch(locked, batch, 'batch.admitted', { details: { retryOf } });
  if (decision.result !== 'allow') {
    await takeTurnToAsk(locked);
    batch = await openBatchApproval(unit, batch, wouldFail);
  }
  const { approvalId } = batch;
  const start = approvalId
    ? ({ status: 'awaiting_approval', approvalId, dueAt: null } as const)
    : releaseRows(unit);
  for (const { row, draws } of made) {
    recordIntent(locked, locked.saveIntent(row, start), 'intent.admitted');
    await reserve(locked, row.id, draws);
  }
  return batch;
}

/** Gates 1 and 2 for every row, and the request to a person if one is needed. All are admitted, or none is. */
export async function admitBatch(services: Services, job: NewBatch): Promise<Batch> {
  const { agentId, caller } = job;
  const request = readBatchRequest(services, job.input);
  const idempotencyKey = job.idempotencyKey === undefined ? null : keyWithin(caller, job.idempotencyKey);
  const payments = request.payments.map((row) => (row instanceof Refusal ? null : row));
  const asked = job.retryOf ?? { ...request, payments };
  const keyed = { idempotencyKey, requestHash: idempotencyKey && hashOf('purser/batch-request/1', asked) };
  const repeat = await findRepeat(services.db.sql, agentId, keyed);
  if (repeat) return repeat;
  const resolve = await prepareRows(services, agentId, request);

  /** `wouldFail` is undefined until the ledger has been read, and nobody is asked before then. */
  const attempt = (wouldFail?: Failure | null): Promise<Batch | Prospect> =>
    changeAgent(services, agentId, caller, async (unit) => {
      const { locked } = unit;
      const raced = await findRepeat(locked.tx, agentId, keyed);
      if (raced) return raced;
      const facts = await readAdmissionFacts(locked, {
        keyId: caller.keyId,
        idempotencyKey: null,
        reference: null,
      });
      if (facts.keyRevoked) throw keyRevoked();
      const judged = await prospectOf(
        locked,
        await judgeBatch(unit, caller, request, await resolve(locked), true),
      );
      if (judged.refusal?.status === 403) await recordDenial(unit, caller, judged, judged.refusal);
      if (judged.refusal || (judged.decision.result !== 'allow' && wouldFail === undefined)) return judged;
      const { reason, reference } = request;
      return store(unit, job, { ...keyed, reason, reference }, judged, wouldFail ?? null);
    });

  for (let outcome = await attempt(); ;) {
    if ('head' in outcome) return outcome;
    // Thrown out here, so that the record of a denial is committed.
    if (outcome.refusal) throw outcome.refusal;
    outcome = await attempt(
      (await forecastBatch(services, outcome.agent, outcome.rows, outcome.promised)).wouldFail,
    );
  }
}
