import { notFound } from '../core/refusal.ts';
import type { Policy } from '../policy/schema.ts';
import { type ActivityEvent, type ActivityRecord, type Actor, extendChain } from '../db/chain.ts';
import { UNCONFIRMED } from '../db/beat.ts';
import { one, param, prepared, type Sql } from '../db/database.ts';
import { readPolicy } from '../db/policies.ts';
import { type Lane, lesseesOf, type StoredIntent } from '../db/schema/intents.ts';
import { eq, sql } from 'drizzle-orm';
import { Accounts } from '../budgets/accounts.ts';
import type { Budget } from '../budgets/budget.ts';
import { Budgets } from '../budgets/budgets.ts';
import { readChains } from '../budgets/tasks.ts';
import type { TaskScope } from '../policy/scopes.ts';
import type { IntentChanges } from '../db/intents.ts';
import { type Agent, agents } from '../db/schema/agents.ts';
import { type Attempt, attempts } from '../db/schema/attempts.ts';
import { type InFlight, isUnseenAt, readInFlight } from '../settlement/attempts.ts';
import type { LaneUse, Release } from '../settlement/lanes.ts';
import { type IntentState, lockIntents } from './intent-state.ts';
import { GateTimes } from './timings.ts';
import { writeAll } from './writes.ts';

// The function runs once the lock is held. Unlike the statement around it, it sees what is so by then.
const lockAgent = prepared('lock_agent', (db) => {
  const locked = db.$with('locked').as(
    db
      .select()
      .from(agents)
      .where(eq(agents.id, param('id')))
      .for('no key update'),
  );
  return db
    .with(locked)
    .select({
      agent: locked._.selectedFields,
      now: sql`state.now`.mapWith((value: string) => new Date(value)),
      killSwitch: sql<boolean>`state.kill_switch`,
      held: sql<boolean>`state.held`,
      unconfirmed: UNCONFIRMED,
    })
    .from(locked)
    .crossJoinLateral(sql`deployment_state(${locked.id} is not null and ${param('sending')}) as state`);
});

/**
 * One agent inside a transaction that holds its row lock. Changes to its intents, attempts, lanes and budgets
 * are written by `close`, together with the records of them, so a query on `tx` sees them only after `flush`.
 */
export class LockedAgent {
  readonly tx: Sql;
  readonly agent: Agent;
  readonly actor: Actor;
  readonly now: Date;
  readonly killSwitch: boolean;
  readonly held: boolean;
  readonly unconfirmed: boolean;
  readonly budgets: Budgets;
  readonly records: ActivityRecord[] = [];
  readonly gateTimes = new GateTimes();
  /** Known once an intent has been locked. */
  channelKey: string | null = null;
  readonly #states = new Map<string, IntentState>();
  readonly #lanes = new Map<string, Lane>();
  readonly #intents = new Map<string, StoredIntent>();
  readonly #newAttempts = new Map<string, Attempt>();
  readonly #attempts = new Map<string, Attempt>();
  readonly #freed = new Map<string, Release>();
  readonly #chains = new Map<string, TaskScope[]>();
  #inFlight: { asOf: number; attempts: InFlight[] } | undefined;

  private constructor(
    tx: Sql,
    actor: Actor,
    locked: { agent: Agent; now: Date; killSwitch: boolean; held: boolean; unconfirmed: boolean },
    accounts = new Accounts(tx, locked.agent.ownerId),
  ) {
    this.tx = tx;
    this.actor = { role: actor.role, subject: actor.subject };
    this.agent = locked.agent;
    this.now = locked.now;
    this.killSwitch = locked.killSwitch;
    this.held = locked.held;
    this.unconfirmed = locked.unconfirmed;
    this.budgets = new Budgets(tx, locked.agent.id, locked.now, accounts);
  }

  /**
   * With `sending`, neither the kill switch nor the hold can change until the transaction ends. `beside` are the
   * agents that it has locked already, with which this one may share a budget.
   */
  static async open(
    tx: Sql,
    agentId: string,
    actor: Actor,
    sending = false,
    beside: LockedAgent[] = [],
  ): Promise<LockedAgent> {
    const [locked] = await lockAgent(tx).execute({ id: agentId, sending });
    if (!locked) throw notFound('agent');
    const sibling = beside.find(({ agent }) => agent.ownerId === locked.agent.ownerId);
    return new LockedAgent(tx, actor, locked, sibling?.budgets.accounts);
  }

  policy(): Promise<Policy> {
    return readPolicy(this.tx, this.agent);
  }

  budget(asset: string): Promise<Budget> {
    return this.budgets.of(asset);
  }

  async taskChain(id: string): Promise<TaskScope[]> {
    const chain = this.#chains.get(id) ?? (await readChains(this.tx, [id])).get(id);
    if (!chain) throw new Error('The task is missing.');
    this.#chains.set(id, chain);
    return chain;
  }

  async lockIntents(ids: readonly string[]): Promise<void> {
    const wanted = [...new Set(ids)].filter((id) => !this.#states.has(id));
    if (wanted.length === 0) return;
    const { states, channelKey } = await lockIntents(this.tx, this.agent.id, wanted, this.budgets);
    for (const state of states) {
      // A pack shares one, which knows who has left.
      state.lane &&= this.#lanes.get(state.lane.address) ?? state.lane;
      if (state.lane) this.#lanes.set(state.lane.address, state.lane);
      this.#states.set(state.intent.id, state);
    }
    this.channelKey = channelKey;
  }

  /** Of an intent that has been locked, with this transaction's changes. */
  stateOf(id: string): IntentState {
    const state = this.#states.get(id);
    if (!state) throw new Error('The intent has not been locked.');
    return state;
  }

  /** Null too for an intent that was locked some other way. The sweeper then wakes the rest of its pack. */
  laneOf(id: string): Lane | null {
    return this.#states.get(id)?.lane ?? null;
  }

  /** The request that made an intent which this transaction has locked or changed. */
  requestOf(id: string): string | null | undefined {
    return (this.#states.get(id)?.intent ?? this.#intents.get(id))?.requestId;
  }

  saveIntent(from: StoredIntent, changes: IntentChanges = {}): StoredIntent {
    if ((this.#intents.get(from.id) ?? from).status !== from.status)
      throw new Error('The intent has moved on.');
    const intent = { ...from, ...changes };
    this.#intents.set(intent.id, intent);
    const state = this.#states.get(intent.id);
    if (state) state.intent = intent;
    return intent;
  }

  /** With this transaction's changes. Attempts change only under their agent's lock. */
  async attempt(id: string): Promise<Attempt> {
    return (
      this.#attempts.get(id) ??
      (one(await this.tx.select().from(attempts).where(eq(attempts.id, id))) as Attempt)
    );
  }

  /** The commit fails if its id is taken. */
  addAttempt(attempt: Attempt): Attempt {
    return this.#keep(this.#newAttempts, attempt);
  }

  saveAttempt(attempt: Attempt): Attempt {
    return this.#keep(this.#attempts, attempt);
  }

  #keep(list: Map<string, Attempt>, attempt: Attempt): Attempt {
    list.set(attempt.id, attempt);
    for (const id of attempt.intentIds) {
      const state = this.#states.get(id);
      // One that has left its pack may have had an attempt of its own since.
      if (state && (list === this.#newAttempts || state.intent.attemptId === attempt.id))
        state.attempt = attempt;
    }
    return attempt;
  }

  /** Also for an intent that was read with none: a lane is leased without the agent's lock, so that may be stale. */
  releaseLane({ id, batchId }: StoredIntent): void {
    const state = this.#states.get(id);
    if (state?.lane) {
      const [intentId = null, ...riders] = lesseesOf(state.lane).filter((each) => each !== id);
      Object.assign(state.lane, { intentId, riders });
      state.lane = null;
    }
    this.#freed.set(id, { ledger: 0, feeCharged: 0n, ...this.#freed.get(id), id, batchId, stays: null });
  }

  /** Before the intent gives that lane up, if it does. */
  noteLaneUse({ id, batchId }: StoredIntent, use: LaneUse): void {
    this.#freed.set(id, { stays: true, ...this.#freed.get(id), id, batchId, ...use });
  }

  /** The agent's attempts whose effect a read of that ledger may not show, this transaction's too. */
  async inFlight(asOf: number): Promise<InFlight[]> {
    if (!this.#inFlight || this.#inFlight.asOf > asOf)
      this.#inFlight = { asOf, attempts: await readInFlight(this.tx, this.agent.id, asOf) };
    return [...this.#inFlight.attempts, ...this.#newAttempts.values()].filter((attempt) =>
      isUnseenAt(asOf, attempt),
    );
  }

  async changeAgent(given: Partial<Agent>): Promise<void> {
    const changes = { ...given, version: this.agent.version + 1 };
    await this.tx.update(agents).set(changes).where(eq(agents.id, this.agent.id));
    Object.assign(this.agent, changes);
  }

  record(event: ActivityEvent, actor = this.actor): void {
    const { agent, now } = this;
    const about = { agentId: agent.id, ownerId: agent.ownerId, actor, time: now.toISOString() };
    this.records.push(extendChain(agent, { ...event, ...about }));
  }

  /** Writes the intents now. */
  async flush(): Promise<void> {
    await writeAll(this.tx, this.agent, { intents: [...this.#intents.values()] });
    this.#intents.clear();
  }

  close(): Promise<void> {
    return writeAll(this.tx, this.agent, {
      intents: [...this.#intents.values()],
      newAttempts: [...this.#newAttempts.values()],
      attempts: [...this.#attempts.values()],
      lanes: [...this.#freed.values()],
      ...this.budgets.changed,
      records: this.records.map((record) => ({ chain: this.agent.id, sequence: record.sequence, record })),
    });
  }
}
