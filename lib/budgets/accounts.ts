import { type SQL, sql } from 'drizzle-orm';
import { greatest } from '../core/amount.ts';
import { one, param, prepared, type Sql } from '../db/database.ts';
import { jsonRows } from '../db/rows.ts';
import type { Agent } from '../db/schema/agents.ts';
import type { Policy } from '../policy/schema.ts';
import { limitsOf, lowAt, type Meter, metersOf } from '../policy/limits.ts';
import { accountId, type Draw, type Scope } from '../policy/scopes.ts';
import { HOUR_MS, noTotals, type Posting, totalsAt, withPosting } from '../policy/windows.ts';
import { isShared, readTree, type Tree, withParents } from './shared.ts';
import { type BudgetAccount, budgetAccounts, reservations } from './tables.ts';

export const ACCOUNT_ROWS = jsonRows(budgetAccounts, 'id');

/** A list in JSON, whose length Postgres does not see, so that one plan serves every call. */
export const anyOf = (json: SQL): SQL =>
  sql`any(array(select json_array_elements_text(${json}::text::json)))`;

const selectAccounts = prepared('select_accounts', (db) =>
  db
    .select({ json: sql<unknown[]>`coalesce(json_agg(${ACCOUNT_ROWS.select}), '[]')` })
    .from(budgetAccounts)
    .where(sql`id = ${anyOf(param('ids'))}`),
);

const selectPostings = prepared('recent_postings', (db) =>
  db
    .select({
      id: reservations.accountId,
      at: sql`posted_at`.mapWith((value: string) => new Date(value)),
      spent: sql`sum(spent)`.mapWith(BigInt),
    })
    .from(reservations)
    .where(sql`account_id = ${anyOf(param('ids'))} and posted_at > ${param('since')}::timestamptz`)
    .groupBy(reservations.accountId, reservations.postedAt),
);

/** The scope is all before the last slash, as no asset has one. */
const scopeOf = (id: string): string => id.slice(0, id.lastIndexOf('/'));

/**
 * One owner's budget accounts within one transaction. A shared budget's may change only after `lockShared`, and
 * any other only under its agent's lock.
 */
export class Accounts {
  readonly #tx: Sql;
  readonly #ownerId: string;
  /** Null for one that does not exist yet. */
  readonly #rows = new Map<string, BudgetAccount | null>();
  /** The scopes of which every account is among them. */
  readonly #whole = new Set<string>();
  readonly #recent = new Map<string, Posting[]>();
  readonly #unwritten = new Map<string, Posting[]>();
  #tree: Tree | undefined;
  #locked = false;

  constructor(tx: Sql, ownerId: string) {
    this.#tx = tx;
    this.#ownerId = ownerId;
  }

  async tree(): Promise<Tree> {
    return (this.#tree ??= await readTree(this.#tx, this.#ownerId));
  }

  /** Forgets whatever was read of shared budgets without it. */
  async lockShared(): Promise<Tree> {
    if (this.#locked) return this.tree();
    this.#tree = await readTree(this.#tx, this.#ownerId, true);
    this.#locked = true;
    for (const known of [this.#rows, this.#recent])
      for (const id of known.keys()) if (isShared(id)) known.delete(id);
    return this.#tree;
  }

  /** Those that the policy names, and those above them. */
  async sharedScopes({ standing }: Agent, { budgets = [] }: Policy, lock = false): Promise<Scope[]> {
    if (budgets.length === 0) return [];
    const tree = await (lock ? this.lockShared() : this.tree());
    // Only a deactivated agent's budget can be deleted.
    return withParents(
      tree,
      standing === 'deactivated' ? budgets.filter((name) => tree.byName.has(name)) : budgets,
    );
  }

  /** From a statement that read other things too. With `scope`, they are all that it has. */
  know(json: unknown[], scope?: string): void {
    if (scope !== undefined && this.#whole.has(scope)) return;
    for (const row of json.map(ACCOUNT_ROWS.parse)) if (!this.#rows.has(row.id)) this.#rows.set(row.id, row);
    if (scope !== undefined) this.#whole.add(scope);
  }

  #isKnown = (id: string): boolean => this.#rows.has(id) || this.#whole.has(scopeOf(id));

  /** In at most one statement. */
  async load(ids: readonly string[]): Promise<void> {
    const wanted = ids.filter((id) => !this.#isKnown(id));
    if (wanted.length === 0) return;
    this.know(one(await selectAccounts(this.#tx).execute({ ids: JSON.stringify(wanted) })).json);
    for (const id of wanted) if (!this.#rows.has(id)) this.#rows.set(id, null);
  }

  async loadToChange(ids: readonly string[]): Promise<void> {
    if (ids.some(isShared)) await this.lockShared();
    await this.load(ids);
  }

  get(id: string, now: Date): BudgetAccount {
    if (!this.#isKnown(id)) throw new Error('The budget account has not been read.');
    return totalsAt(this.#rows.get(id) ?? { id, scope: scopeOf(id), ...noTotals(now), warned: {} }, now);
  }

  set(account: BudgetAccount): void {
    if (isShared(account.id) && !this.#locked) throw new Error('The shared budgets have not been locked.');
    this.#rows.set(account.id, account);
  }

  post(id: string, posting: Posting, now: Date): void {
    this.set(withPosting(this.get(id, now), posting));
    const unwritten = this.#unwritten.get(id) ?? [];
    unwritten.push(posting);
    this.#unwritten.set(id, unwritten);
    this.#recent.delete(id);
  }

  async #countHour(ids: string[], now: Date): Promise<void> {
    if (ids.length === 0) return;
    const since = new Date(now.getTime() - HOUR_MS);
    const stored = await selectPostings(this.#tx).execute({
      ids: JSON.stringify(ids),
      since: since.toISOString(),
    });
    const found = new Map(
      ids.map((id) => [id, (this.#unwritten.get(id) ?? []).filter(({ at }) => at > since)]),
    );
    for (const posting of stored) found.get(posting.id)?.push(posting);
    for (const [id, postings] of found) {
      const sum = postings.reduce((total, { spent }) => total + spent, 0n);
      this.#recent.set(
        id,
        postings.toSorted((a, b) => a.at.getTime() - b.at.getTime()),
      );
      this.#rows.set(id, { ...this.get(id, now), postedHour: greatest(sum, 0n) });
    }
  }

  /**
   * Readies `meters` for these. An account's hour is counted afresh only if its upper bound and the amount make
   * the limit look low, and always for one with no amount.
   */
  async read(draws: readonly (Omit<Draw, 'amount'> & { amount?: bigint })[], now: Date): Promise<void> {
    await this.load(draws.map((draw) => draw.accountId));
    const stale = draws.filter(({ accountId: id, scope, asset, amount }) => {
      const [window, limit = 0n] = limitsOf(scope, asset)[0] ?? [];
      if (window !== 'hour' || this.#recent.has(id)) return false;
      const { postedHour, reserved } = this.get(id, now);
      return amount === undefined || postedHour + reserved + amount >= lowAt(limit);
    });
    await this.#countHour([...new Set(stale.map((draw) => draw.accountId))], now);
  }

  /** Without `own`, which is reserved for the intent that is being judged. */
  meters(draw: Pick<Draw, 'scope' | 'asset'>, now: Date, own = 0n): Meter[] {
    const account = this.get(accountId(draw.scope.id, draw.asset), now);
    return metersOf(draw, { ...account, reserved: account.reserved - own }, this.#recent.get(account.id));
  }
}
