import type { MetricName } from '../core/metrics.ts';
import { currentRequestId } from '../core/trace.ts';
import type { ActivityEvent, Actor } from '../db/chain.ts';
import { one, type Sql } from '../db/database.ts';
import type { IntentRef } from '../db/intents.ts';
import type { StoredIntent } from '../db/schema/intents.ts';
import type { ActivityRecord } from '../wire/activity.ts';
import { LockedAgent } from './locked-agent.ts';
import type { Services } from './services.ts';
import { tellWitness } from './tell-witness.ts';
import { sendHints } from './wake.ts';

/** One transaction under one agent's lock. */
export interface UnitOfWork {
  services: Services;
  locked: LockedAgent;
  /** Runs at the end of the transaction, once for each `name`. */
  beforeCommit(name: string, step: () => Promise<void>): void;
  /** For hints only: the process may die before it runs. Of those with one `name`, only the last runs. */
  afterCommit(effect: () => Promise<void>, name?: string): void;
}

export const isHeld = ({ services, locked }: UnitOfWork): boolean =>
  services.config.held || locked.held || locked.unconfirmed || locked.agent.unreconciledSince !== null;

export interface UnitOptions {
  /** Set when the change may move an intent into `signing` or `submitted`. */
  sending?: boolean;
}

const COUNTED_EVENTS: Record<string, MetricName> = {
  'intent.admitted': 'IntentsAdmitted',
  'intent.denied': 'IntentsDenied',
  'intent.confirmed': 'IntentsConfirmed',
  'intent.failed': 'IntentsFailed',
};

/** Logs and counts what has committed. */
export function report(
  { log, metrics }: Services,
  records: (ActivityEvent & Pick<ActivityRecord, 'agentId'>)[],
  locked?: LockedAgent,
): void {
  for (const { event, agentId, intentId, txHash, error, decision } of records) {
    const requestId = (intentId && locked?.requestOf(intentId)) || currentRequestId();
    log.info(event, {
      requestId,
      agentId,
      intentId,
      txHash: txHash ?? undefined,
      code: error?.code,
      rule: decision?.rule ?? undefined,
    });
    const metric = COUNTED_EVENTS[event];
    if (metric) metrics(metric, 1);
  }
}

const ASK_FIRST = Symbol('ask the witness first');

/** Locks are always taken in this order: agents by id, kill switch, intent, shared budgets, reference, lane, webhook. */
async function transact<Result>(
  services: Services,
  agentIds: readonly string[],
  actor: Actor,
  work: (tx: Sql, changes: UnitOfWork[]) => Promise<Result>,
  options: UnitOptions,
): Promise<Result> {
  const effects = new Map<unknown, () => Promise<void>>();
  const lastSteps = new Map<string, () => Promise<void>>();
  const changes: UnitOfWork[] = [];
  const result = await services.db.transaction(async (tx) => {
    for (const agentId of agentIds.toSorted()) {
      changes.push({
        services,
        locked: await LockedAgent.open(
          tx,
          agentId,
          actor,
          options.sending,
          changes.map(({ locked }) => locked),
        ),
        beforeCommit: (name, step) => void lastSteps.set(name, step),
        afterCommit: (effect, name) => void effects.set(name ?? effect, effect),
      });
    }
    const outcome = await work(tx, changes);
    for (const step of lastSteps.values()) await step();
    for (const { locked } of changes) {
      for (const send of await services.outbox(services, locked)) effects.set(send, send);
      await locked.close();
    }
    return outcome;
  });
  for (const { locked } of changes) report(services, locked.records, locked);
  await sendHints(services, effects.values());
  return result;
}

/** Just after a restart of the database, a caller waits a little for the signer to say whether it was a restore. */
export async function changeAgents<Result>(
  services: Services,
  agentIds: readonly string[],
  actor: Actor,
  work: (tx: Sql, changes: UnitOfWork[]) => Promise<Result>,
  options: UnitOptions = {},
): Promise<Result> {
  async function ifConfirmed(tx: Sql, changes: UnitOfWork[]): Promise<Result | typeof ASK_FIRST> {
    // Under `atomically` the locks would stay taken, and the question unsent.
    const mayWait = actor.role !== 'system' && tx !== services.db.sql;
    return mayWait && changes[0]?.locked.unconfirmed ? ASK_FIRST : work(tx, changes);
  }
  const result = await transact(services, agentIds, actor, ifConfirmed, options);
  if (result !== ASK_FIRST) return result;
  await tellWitness(services);
  return transact(services, agentIds, actor, work, options);
}

export function changeAgent<Result>(
  services: Services,
  agentId: string,
  actor: Actor,
  work: (unit: UnitOfWork) => Promise<Result>,
  options?: UnitOptions,
): Promise<Result> {
  return changeAgents(services, [agentId], actor, (_, changes) => work(one(changes)), options);
}

export function changeIntent<Result>(
  services: Services,
  ref: IntentRef,
  actor: Actor,
  work: (unit: UnitOfWork, intent: StoredIntent) => Promise<Result>,
  options?: UnitOptions,
): Promise<Result> {
  async function withIntent(unit: UnitOfWork): Promise<Result> {
    await unit.locked.lockIntents([ref.id]);
    return work(unit, unit.locked.stateOf(ref.id).intent);
  }
  return changeAgent(services, ref.agentId, actor, withIntent, options);
}
