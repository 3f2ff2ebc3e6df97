import { describeError } from '../platform/log.ts';
import type { MetricName } from '../platform/metrics.ts';
import { Books } from '../store/books.ts';
import type { Actor } from '../store/chain.ts';
import { one, type Sql } from '../store/database.ts';
import { type IntentRef, lockIntent } from '../store/intents.ts';
import type { StoredIntent } from '../store/schema/intents.ts';
import { fillOutbox } from './notices/outbox.ts';
import type { Services } from './services.ts';

/** One transaction under one agent's lock. */
export interface Change {
  services: Services;
  books: Books;
  /** For hints only: the process may die before it runs. */
  afterCommit(effect: () => Promise<void>): void;
}

export const isHeld = ({ services, books }: Change): boolean => services.config.held || books.held;

export interface ChangeOptions {
  /** Set when the change may move an intent into `signing` or `submitted`. */
  sending?: boolean;
}

const COUNTED_EVENTS: Record<string, MetricName> = {
  'intent.admitted': 'IntentsAdmitted',
  'intent.denied': 'IntentsDenied',
  'intent.confirmed': 'IntentsConfirmed',
  'intent.failed': 'IntentsFailed',
};

function report({ log, metrics }: Services, books: Books): void {
  for (const { event, agentId, intentId, txHash, error, decision } of books.records) {
    log.info(event, {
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

/** Locks are always taken in this order: agents by id, kill switch, intent, lane, webhook. */
export async function changeAgents<Result>(
  services: Services,
  agentIds: readonly string[],
  actor: Actor,
  work: (tx: Sql, changes: Change[]) => Promise<Result>,
  options: ChangeOptions = {},
): Promise<Result> {
  const effects: (() => Promise<void>)[] = [];
  const changes: Change[] = [];
  const result = await services.db.transaction(async (tx) => {
    for (const agentId of agentIds.toSorted()) {
      changes.push({
        services,
        books: await Books.open(tx, agentId, actor, options.sending),
        afterCommit: (effect) => effects.push(effect),
      });
    }
    const outcome = await work(tx, changes);
    for (const { books } of changes) {
      effects.push(...(await fillOutbox(services, books)));
      await books.close();
    }
    return outcome;
  });
  for (const { books } of changes) report(services, books);
  for (const effect of effects) {
    await effect().catch((error: unknown) => services.log.warn('hint_lost', { error: describeError(error) }));
  }
  return result;
}

export function changeAgent<Result>(
  services: Services,
  agentId: string,
  actor: Actor,
  work: (change: Change) => Promise<Result>,
  options?: ChangeOptions,
): Promise<Result> {
  return changeAgents(services, [agentId], actor, (_, changes) => work(one(changes)), options);
}

export function changeIntent<Result>(
  services: Services,
  ref: IntentRef,
  actor: Actor,
  work: (change: Change, intent: StoredIntent) => Promise<Result>,
  options?: ChangeOptions,
): Promise<Result> {
  const withIntent = async (change: Change): Promise<Result> =>
    work(change, await lockIntent(change.books.tx, ref.id));
  return changeAgent(services, ref.agentId, actor, withIntent, options);
}
