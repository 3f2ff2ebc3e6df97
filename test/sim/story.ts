import type { ActivityRecord } from '../../lib/db/chain.ts';
import type { Caller } from '../../lib/pipeline/caller.ts';
import type { ScopeLimits } from '../../lib/policy/schema.ts';
import type { KindName, Terms } from './kinds.ts';

/** One payment that a client wants made, however many requests that takes. */
export interface Order extends Terms {
  kind: KindName;
  caller: Caller;
  guard: 'idempotency key' | 'reference';
  startsAfterMs: number;
  /** All the rows of its batch, if it is one. */
  batch?: Order[];
  /** Purser refused its whole batch, or the key of its task, so it may have no intent. */
  refused?: true;
  /** The intents that Purser's replies named. */
  acknowledged: Set<string>;
  /** Those that it said were cancelled, and whether the signer could be reached meanwhile. */
  cancelled: Map<string, boolean>;
}

export interface Approval {
  subject: string;
  intentHash: string;
}

/** A shared budget or a task. */
export interface Scope {
  id: string;
  name: string;
  limits: ScopeLimits;
  orders: Order[];
  /** It binds what was judged after this many of the database's turns had ended. */
  since: number;
}

/** What the run's people did. */
export const beginStory = (orders: Order[]) => ({
  orders,
  scopes: [] as Scope[],
  /** Each loses the database's turns from one count up to another. The signer had been told of the first `witnessed`. */
  restores: [] as { from: number; to: number; witnessed: number }[],
  /** The activity of each database as it was lost. */
  lostRecords: [] as ActivityRecord[],
  approvalsGiven: [] as Approval[],
  /** The x402 headers that sellers were given, each with its intent's id. */
  headers: new Map<string, string>(),
  /** The header that each of the sellers' transactions carries, by hash. */
  settlements: new Map<string, string>(),
  outsider: { hashes: new Set<string>(), drainedAgents: new Set<string>(), gonePayees: new Set<string>() },
});

export type Story = ReturnType<typeof beginStory>;
