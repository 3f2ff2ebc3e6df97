import type { Deployment } from './props.ts';
import { SIZES } from './sizes.ts';

/** A new account's quota. None of it can be reserved. */
export const NEW_ACCOUNT_CONCURRENCY = 10;
/** Lambda keeps this much of a quota unreserved. */
const UNRESERVED = 100;
/** The least that Lambda takes as a queue's limit. */
const LEAST_FOR_A_QUEUE = 2;

export interface Shares {
  /** Invocations at once for each of the work, sign, signed, plan and notify queues. */
  queue: number;
  /** The same for the planner's and the notifier's replies, which never wait for the ledger. */
  replies: number;
  /** Requests that may hold their reply at once. */
  waiting: number;
  /** A ceiling on the api, where the quota allows one. */
  api: number | undefined;
}

/**
 * Parts the account's invocations so that what runs long leaves some free. Of 10, that is two waiting requests,
 * two webhooks, two calls to a model, the follower and the sweeper.
 */
export function sharesOf({ size, lambdaConcurrency }: Deployment): Shares {
  const most = SIZES[size];
  const quota = lambdaConcurrency ?? NEW_ACCOUNT_CONCURRENCY;
  // A queue that is throttled only slows, so production's do not wait to be told of a quota.
  const forQueues = lambdaConcurrency ?? most.usualQuota;
  const forAQueue = (limit: number): number =>
    Math.min(limit, Math.max(LEAST_FOR_A_QUEUE, Math.floor(forQueues / 10)));
  return {
    queue: forAQueue(most.concurrency),
    replies: forAQueue(most.replyConcurrency),
    waiting: Math.min(Math.floor(quota / 5), Math.floor(most.apiConcurrency / 2)),
    api: quota >= 2 * UNRESERVED ? Math.min(most.apiConcurrency, Math.floor(quota * 0.4)) : undefined,
  };
}
