import { inArray } from 'drizzle-orm';
import { taskIdOf } from '../budgets/tasks.ts';
import { formatAmount } from '../core/amount.ts';
import type { Failure } from '../core/status.ts';
import { readDeployment } from '../db/deployment.ts';
import { readPolicy } from '../db/policies.ts';
import type { Agent } from '../db/schema/agents.ts';
import type { Batch } from '../db/schema/batches.ts';
import { intents } from '../db/schema/intents.ts';
import type { RequestContext } from '../http/context.ts';
import { reasonsToAsk } from '../pipeline/approvals/reasons.ts';
import { readHistory } from '../pipeline/approvals/risks.ts';
import { judgeOnly, readPromised } from '../pipeline/batches/admit.ts';
import { denialsNow } from '../pipeline/batches/judge.ts';
import { findRepeats } from '../pipeline/batches/repeats.ts';
import { type Row, totalsOfRows } from '../pipeline/batches/rows.ts';
import { type Forecast, forecastBatch, type Payees, readPayees } from '../pipeline/batches/forecast.ts';
import { type Services, SYSTEM } from '../pipeline/services.ts';
import { failure } from '../pipeline/status.ts';
import { changeAgent } from '../pipeline/unit-of-work.ts';
import { payeesOf } from '../policy/payees.ts';
import type { BatchCheck, BatchReview } from '../wire/batches.ts';
import { readRows } from './batches.ts';
import { largestOf, warningsOn } from './unusual.ts';

// What to know before a batch is sent or approved. Nothing here holds, records or counts anything.

async function reviewRows(
  { db: { sql } }: Services,
  caller: RequestContext,
  agent: Agent,
  rows: Row[],
  forecast: Forecast,
  batchId?: string,
): Promise<BatchReview> {
  const policy = await readPolicy(sql, agent);
  const { now } = await readDeployment(sql);
  // An agent may not read its policy, nor a task what others have paid.
  const seesPolicy = caller.role !== 'agent';
  const known = {
    history: taskIdOf(caller) === null ? await readHistory(sql, caller) : null,
    payees: seesPolicy ? payeesOf(policy).map(({ address }) => address) : [],
    assets: seesPolicy ? policy.allowedAssets : [],
    repeats: await findRepeats(sql, { agentId: agent.id, policy, now, caller, batchId }, rows),
  };
  return {
    count: rows.length,
    totals: Object.fromEntries([...totalsOfRows(rows)].map(([asset, total]) => [asset, formatAmount(total)])),
    ...forecast,
    warnings: warningsOn(rows, known),
    largest: largestOf(rows),
  };
}

export async function checkBatch(
  services: Services,
  agentId: string,
  caller: RequestContext,
  input: unknown,
): Promise<BatchCheck> {
  const { agent, rows, faults, decision, refusal, promised } = await judgeOnly(services, {
    agentId,
    caller,
    input,
  });
  const forecast = await forecastBatch(services, agent, rows, promised);
  const review = await reviewRows(services, caller, agent, rows, forecast);
  const wouldFail =
    refusal && faults.length === 0 ? failure(refusal.code, refusal.message) : review.wouldFail;
  const references = Object.fromEntries(
    rows.flatMap(({ index, intent: { reference } }) => (reference === undefined ? [] : [[index, reference]])),
  );
  return { ...decision, message: refusal?.message, rows: faults, references, ...review, wouldFail };
}

/** An open page asks again and again, and thousands of accounts must not be read each time. */
const KEEP_MS = 60_000;
const KEPT_FROM_ROWS = 100;
const lastRead = new WeakMap<Services['ledger'], { batchId: string; at: number; payees: Payees }>();

async function payeesOfBatch(services: Services, { id: batchId }: Batch, rows: Row[]): Promise<Payees> {
  const [last, at] = [lastRead.get(services.ledger), services.runtime.now()];
  if (last?.batchId === batchId && at < last.at + KEEP_MS) return last.payees;
  const payees = await readPayees(services, rows);
  if (rows.length >= KEPT_FROM_ROWS && payees.size > 0)
    lastRead.set(services.ledger, { batchId, at, payees });
  return payees;
}

/** Of the rows that are still to be signed. `reasons` are the rules that ask for a person. */
export async function reviewBatch(
  services: Services,
  caller: RequestContext,
  batch: Batch,
): Promise<BatchReview & { reasons: Failure[] }> {
  const { agent, rows, promised, denied } = await changeAgent(
    services,
    batch.agentId,
    SYSTEM,
    async ({ locked }) => {
      const unsigned = await readRows(
        locked.tx,
        batch,
        inArray(intents.status, ['awaiting_approval', 'queued']),
      );
      const own = totalsOfRows(unsigned);
      const others = [...(await readPromised(locked))].map(
        ([asset, held]) => [asset, held - (own.get(asset) ?? 0n)] as const,
      );
      return {
        agent: locked.agent,
        rows: unsigned,
        promised: new Map(others),
        denied: await denialsNow(locked, batch, unsigned),
      };
    },
  );
  const forecast = await forecastBatch(services, agent, rows, promised, {
    denied,
    reading: payeesOfBatch(services, batch, rows),
  });
  const reasons = new Map<string, Failure>();
  const asking = { decision: batch.decision, untrustedValues: null, status: 'awaiting_approval' } as const;
  for (const { intent } of batch.status === 'awaiting_approval' ? rows : [])
    for (const reason of await reasonsToAsk(services, agent, { ...asking, intent }))
      reasons.set(reason.code, reason);
  return {
    ...(await reviewRows(services, caller, agent, rows, forecast, batch.id)),
    reasons: [...reasons.values()],
  };
}
