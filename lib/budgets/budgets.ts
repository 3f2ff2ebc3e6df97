import { type SQL, sql } from 'drizzle-orm';
import { one, param, prepared, type Sql } from '../db/database.ts';
import { jsonRows } from '../db/rows.ts';
import { accountAt, accountId, type Budget, periodOf } from './budget.ts';
import { type BudgetAccount, budgetAccounts, type Reservation, reservations, WINDOWS } from './tables.ts';

export const ACCOUNT_ROWS = jsonRows(budgetAccounts, 'id');
export const RESERVATION_ROWS = jsonRows(reservations, 'holder, account_id');

/** For `Budgets.know`, from a statement that reads other things too. */
export const accountsJson = (scope: SQL, lock = sql`for no key update`): SQL<unknown[]> => sql`(
  select coalesce(json_agg(${ACCOUNT_ROWS.select}), '[]')
  from (select * from budget_accounts where scope = ${scope} order by id ${lock}) as budget_accounts)`;

export const pendingJson = (holder: SQL): SQL<unknown[]> => sql`(
  select coalesce(json_agg(${RESERVATION_ROWS.select}), '[]')
  from reservations where holder = ${holder} and reservations.status = 'pending')`;

const reader = (name: string, json: SQL<unknown[]>): ((db: Sql, id: string) => Promise<unknown[]>) => {
  const statement = prepared(name, (db) => db.select({ json }).from(sql`(select) as always`));
  return async (db, id) => one(await statement(db).execute({ id })).json;
};
const lockAccounts = reader('lock_accounts', accountsJson(param('id')));
const selectAccounts = reader('select_accounts', accountsJson(param('id'), sql``));
const selectPending = reader('pending_reservations', pendingJson(param('id')));

/** One agent's budget accounts within one transaction. Its owner writes what `changed` gives. */
export class Budgets {
  readonly #tx: Sql;
  readonly #scope: string;
  readonly #now: Date;
  #accounts: Map<string, BudgetAccount> | undefined;
  readonly #byHolder = new Map<string, Reservation[]>();
  readonly #changedAccounts = new Map<string, BudgetAccount>();
  readonly #changedReservations = new Set<Reservation>();

  constructor(tx: Sql, scope: string, now: Date) {
    this.#tx = tx;
    this.#scope = scope;
    this.#now = now;
  }

  /** To look at, with no lock. */
  static async read(db: Sql, scope: string, now: Date): Promise<Pick<Budgets, 'of'>> {
    const budgets = new Budgets(db, scope, now);
    budgets.know(await selectAccounts(db, scope));
    return budgets;
  }

  know(accounts: unknown[]): Map<string, BudgetAccount> {
    return (this.#accounts ??= new Map(accounts.map(ACCOUNT_ROWS.parse).map((row) => [row.id, row])));
  }

  knowPending(holder: string, pending: unknown[]): Reservation[] {
    const rows = this.#byHolder.get(holder) ?? pending.map(RESERVATION_ROWS.parse);
    this.#byHolder.set(holder, rows);
    return rows;
  }

  async #account(id: string): Promise<BudgetAccount> {
    const accounts = this.#accounts ?? this.know(await lockAccounts(this.#tx, this.#scope));
    const unused = { id, scope: this.#scope, period: '', posted: 0n, reserved: 0n };
    return accountAt(this.#changedAccounts.get(id) ?? accounts.get(id) ?? unused, this.#now);
  }

  async of(asset: string): Promise<Budget> {
    const day = await this.#account(accountId(this.#scope, asset, 'day'));
    const month = await this.#account(accountId(this.#scope, asset, 'month'));
    return {
      asset,
      day: day.period,
      spentToday: day.posted,
      spentThisMonth: month.posted,
      held: day.reserved,
    };
  }

  /** Against each account that counts the asset. A holder reserves in the transaction that makes it. */
  async reserve(holder: string, asset: string, amount: bigint): Promise<void> {
    for (const window of WINDOWS) {
      const account = await this.#account(accountId(this.#scope, asset, window));
      const row: Reservation = {
        holder,
        accountId: account.id,
        amount,
        status: 'pending',
        spent: null,
        period: null,
      };
      this.knowPending(holder, []).push(row);
      this.#changedReservations.add(row);
      this.#changedAccounts.set(account.id, { ...account, reserved: account.reserved + amount });
    }
  }

  async #endAll(
    holder: string,
    end: (row: Reservation, account: BudgetAccount) => BudgetAccount,
  ): Promise<void> {
    const rows =
      this.#byHolder.get(holder) ?? this.knowPending(holder, await selectPending(this.#tx, holder));
    for (const row of rows.filter(({ status }) => status === 'pending')) {
      const account = end(row, await this.#account(row.accountId));
      this.#changedReservations.add(row);
      this.#changedAccounts.set(account.id, { ...account, reserved: account.reserved - row.amount });
    }
  }

  /** Spend counts in the period in which its ledger closed, which may be over by the time that we learn of it. */
  post(holder: string, closedAt: Date, spent?: bigint): Promise<void> {
    return this.#endAll(holder, (row, before) => {
      const account = accountAt(before, closedAt);
      row.status = 'posted';
      row.spent = spent ?? row.amount;
      row.period = periodOf(account.id, closedAt);
      return row.period === account.period ? { ...account, posted: account.posted + row.spent } : account;
    });
  }

  void(holder: string): Promise<void> {
    return this.#endAll(holder, (row, account) => {
      row.status = 'voided';
      return account;
    });
  }

  /** For what the ledger shows and nothing had reserved. Below zero it takes such a charge back. */
  async charge(holder: string, asset: string, spent: bigint, closedAt: Date): Promise<void> {
    await this.reserve(holder, asset, 0n);
    await this.post(holder, closedAt, spent);
  }

  get changed(): { accounts: BudgetAccount[]; reservations: Reservation[] } {
    return { accounts: [...this.#changedAccounts.values()], reservations: [...this.#changedReservations] };
  }
}
