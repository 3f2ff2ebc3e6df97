import { eq, type SQL, sql } from 'drizzle-orm';
import { notFound } from '../core/refusal.ts';
import type { Policy } from '../policy/schema.ts';
import { type AdmissionFacts, insertIntentParams, insertIntentSql, readAdmissionFacts } from './admission.ts';
import { type Budget, budgetAt } from '../budgets/budget.ts';
import { type ActivityEvent, type ActivityRecord, type Actor, extendChain } from '../db/chain.ts';
import { param, prepared, type Sql } from '../db/database.ts';
import { readPolicy } from '../db/policies.ts';
import { type Agent, agents, budgets } from '../db/schema/agents.ts';
import type { StoredIntent } from '../db/schema/intents.ts';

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
    })
    .from(locked)
    .crossJoinLateral(sql`deployment_state(${locked.id} is not null and ${param('sending')}) as state`);
});

const lockBudgets = prepared('lock_budgets', (db) =>
  db
    .select()
    .from(budgets)
    .where(eq(budgets.agentId, param('id')))
    .for('update'),
);

// One statement, because every round trip here is time under the agent's lock.
function writing(
  db: Sql,
  ...more: SQL[]
): { prepare(name: string): { execute(params: Record<string, unknown>): Promise<unknown> } } {
  const saveBudgets = sql`
    insert into budgets (agent_id, asset, day, spent_today, spent_this_month, held)
    select ${param('agentId')}::text, * from jsonb_to_recordset(${param('budgets')}::jsonb)
      as budget (asset text, day date, "spentToday" numeric, "spentThisMonth" numeric, held numeric)
    on conflict (agent_id, asset) do update set day = excluded.day, held = excluded.held,
      spent_today = excluded.spent_today, spent_this_month = excluded.spent_this_month`;
  const appendRecords = sql`
    insert into activity (chain, sequence, record)
    select ${param('agentId')}::text, (record ->> 'sequence')::bigint, record
    from jsonb_array_elements(${param('records')}::jsonb) as record`;
  return db
    .with(
      ...[saveBudgets, appendRecords, ...more].map((write, index) =>
        db.$with(`write_${index}`, {}).as(write),
      ),
    )
    .update(agents)
    .set({ chainLength: param('chainLength'), chainHead: param('chainHead') })
    .where(eq(agents.id, param('agentId')));
}

const writeBooks = prepared('write_books', (db) => writing(db));
const writeBooksAndIntent = prepared('write_books_and_intent', (db) => writing(db, insertIntentSql(db)));

/**
 * One agent's budgets and activity chain, inside a transaction that holds the agent's row lock.
 * Changes and the records of them are written together by `close`.
 */
export class LockedAgent {
  readonly tx: Sql;
  readonly agent: Agent;
  readonly actor: Actor;
  readonly now: Date;
  readonly killSwitch: boolean;
  readonly held: boolean;
  readonly records: ActivityRecord[] = [];
  #stored: Budget[] | null = null;
  #newIntent: StoredIntent | null = null;
  readonly #changed = new Map<string, Budget>();

  private constructor(
    tx: Sql,
    actor: Actor,
    locked: { agent: Agent; now: Date; killSwitch: boolean; held: boolean },
  ) {
    this.tx = tx;
    this.actor = { role: actor.role, subject: actor.subject };
    this.agent = locked.agent;
    this.now = locked.now;
    this.killSwitch = locked.killSwitch;
    this.held = locked.held;
  }

  /** With `sending`, neither the kill switch nor the hold can change until the transaction ends. */
  static async open(tx: Sql, agentId: string, actor: Actor, sending = false): Promise<LockedAgent> {
    const [locked] = await lockAgent(tx).execute({ id: agentId, sending });
    if (!locked) throw notFound('agent');
    return new LockedAgent(tx, actor, locked);
  }

  policy(): Promise<Policy> {
    return readPolicy(this.tx, this.agent);
  }

  async admissionFacts(
    about: Pick<StoredIntent, 'keyId' | 'idempotencyKey' | 'reference'>,
  ): Promise<AdmissionFacts> {
    const facts = await readAdmissionFacts(this.tx, { agentId: this.agent.id, ...about });
    this.#stored ??= facts.budgets;
    return facts;
  }

  /** One to a transaction. Its row does not exist until `close`. */
  addIntent(intent: StoredIntent): void {
    if (this.#newIntent) throw new Error('A transaction admits one intent.');
    this.#newIntent = intent;
  }

  async budget(asset: string): Promise<Budget> {
    this.#stored ??= await lockBudgets(this.tx).execute({ id: this.agent.id });
    return this.#changed.get(asset) ?? budgetAt(this.#stored, asset, this.now);
  }

  async changeBudget(asset: string, change: (budget: Budget) => Budget): Promise<void> {
    this.#changed.set(asset, change(await this.budget(asset)));
  }

  async changeAgent(changes: Partial<Agent>): Promise<void> {
    await this.tx.update(agents).set(changes).where(eq(agents.id, this.agent.id));
    Object.assign(this.agent, changes);
  }

  record(event: ActivityEvent): void {
    const { agent, actor, now } = this;
    const about = { agentId: agent.id, ownerId: agent.ownerId, actor, time: now.toISOString() };
    this.records.push(extendChain(agent, { ...event, ...about }));
  }

  async close(): Promise<void> {
    if (this.records.length === 0 && this.#changed.size === 0) return;
    const { id, chainLength, chainHead } = this.agent;
    await (this.#newIntent ? writeBooksAndIntent : writeBooks)(this.tx).execute({
      ...(this.#newIntent && insertIntentParams(this.#newIntent)),
      agentId: id,
      chainLength,
      chainHead,
      records: JSON.stringify(this.records),
      budgets: JSON.stringify([...this.#changed.values()], (_, value: unknown) =>
        typeof value === 'bigint' ? value.toString() : value,
      ),
    });
  }
}
