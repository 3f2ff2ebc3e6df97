import { type SQL, sql } from 'drizzle-orm';
import { NO_TABLE, one, param, prepared, type Sql } from '../db/database.ts';
import { jsonRows } from '../db/rows.ts';
import { accountId, type Draw } from '../policy/scopes.ts';
import { dayOf } from '../policy/windows.ts';
import { ACCOUNT_ROWS, type Accounts } from './accounts.ts';
import type { Budget } from './budget.ts';
import { BUDGET_PREFIX } from './shared.ts';
import { type BudgetAccount, type Reservation, reservations } from './tables.ts';

export const RESERVATION_ROWS = jsonRows(reservations, 'holder, account_id');

/** For `Budgets.know`, from a statement that reads other things too, after the agent's lock. */
export const accountsJson = (scope: SQL): SQL<unknown[]> =>
  sql`(select coalesce(json_agg(${ACCOUNT_ROWS.select}), '[]') from budget_accounts where scope = ${scope})`;

/** For `Budgets.knowPending`: each reservation with its account, unless that has a lock of its own. */
export const pendingJson = (holder: SQL): SQL<unknown[]> => sql`(
  select coalesce(json_agg(json_build_array(${RESERVATION_ROWS.select}, (
    select ${ACCOUNT_ROWS.select} from budget_accounts
    where budget_accounts.id = reservations.account_id and not starts_with(scope, ${sql.raw(`'${BUDGET_PREFIX}_'`)})))), '[]')
  from reservations where holder = ${holder} and reservations.status = 'pending')`;

const selectPending = prepared('pending_reservations', (db) =>
  db.select({ json: pendingJson(param('holder')) }).from(NO_TABLE),
);

export type Amount = Pick<Draw, 'accountId' | 'amount'>;

/** One agent's reservations within one transaction. Its owner writes what `changed` gives. */
export class Budgets {
  readonly accounts: Accounts;
  readonly #tx: Sql;
  readonly #agentId: string;
  readonly #now: Date;
  readonly #byHolder = new Map<string, Reservation[]>();
  readonly #changedReservations = new Set<Reservation>();

  constructor(tx: Sql, agentId: string, now: Date, accounts: Accounts) {
    this.accounts = accounts;
    this.#tx = tx;
    this.#agentId = agentId;
    this.#now = now;
  }

  know(accounts: unknown[]): void {
    this.accounts.know(accounts, this.#agentId);
  }

  knowPending(holder: string, json: unknown[]): Reservation[] {
    const known = this.#byHolder.get(holder);
    if (known) return known;
    const pairs = json as [reservation: unknown, account: unknown][];
    this.accounts.know(pairs.flatMap(([, account]) => account ?? []));
    const rows = pairs.map(([row]) => RESERVATION_ROWS.parse(row));
    this.#byHolder.set(holder, rows);
    return rows;
  }

  async pending(holder: string): Promise<Reservation[]> {
    const rows =
      this.#byHolder.get(holder) ??
      this.knowPending(holder, one(await selectPending(this.#tx).execute({ holder })).json);
    return rows.filter(({ status }) => status === 'pending');
  }

  /** The agent's own. */
  async of(asset: string): Promise<Budget> {
    const id = accountId(this.#agentId, asset);
    await this.accounts.load([id]);
    const { period, posted, postedMonth, reserved } = this.accounts.get(id, this.#now);
    return { asset, day: period, spentToday: posted, spentThisMonth: postedMonth, held: reserved };
  }

  #addReserved(row: Reservation, amount: bigint): void {
    const account = this.accounts.get(row.accountId, this.#now);
    this.accounts.set({ ...account, reserved: account.reserved + amount });
    this.#changedReservations.add(row);
  }

  /** For a holder that this transaction makes, or whose `pending` it has read. It judges nothing. */
  async reserveAll(holder: string, amounts: readonly Amount[]): Promise<void> {
    await this.accounts.loadToChange(amounts.map((each) => each.accountId));
    const rows = this.knowPending(holder, []);
    for (const { accountId: id, amount } of amounts) {
      const row: Reservation = {
        holder,
        accountId: id,
        amount,
        status: 'pending',
        spent: null,
        period: null,
        postedAt: null,
      };
      rows.push(row);
      this.#addReserved(row, amount);
    }
  }

  /** Against the agent's own account alone, as a fee is. */
  reserve(holder: string, asset: string, amount: bigint): Promise<void> {
    return this.reserveAll(holder, [{ accountId: accountId(this.#agentId, asset), amount }]);
  }

  async #endAll(holder: string, status: Reservation['status']): Promise<Reservation[]> {
    const rows = await this.pending(holder);
    await this.accounts.loadToChange(rows.map((row) => row.accountId));
    for (const row of rows) {
      row.status = status;
      this.#addReserved(row, -row.amount);
    }
    return rows;
  }

  /** At what was reserved, unless `spent` says what a holder of one amount really cost. */
  async post(holder: string, closedAt: Date, spent?: bigint, ofAsset?: string): Promise<void> {
    for (const row of await this.#endAll(holder, 'posted')) {
      const applies = ofAsset === undefined || row.accountId.endsWith(`/${ofAsset}`);
      row.spent = (applies ? spent : undefined) ?? row.amount;
      row.period = dayOf(closedAt);
      row.postedAt = closedAt;
      this.accounts.post(row.accountId, { at: closedAt, spent: row.spent }, this.#now);
    }
  }

  async void(holder: string): Promise<void> {
    await this.#endAll(holder, 'voided');
  }

  /** For what the ledger shows and nothing had reserved. Below zero it takes such a charge back. */
  async charge(holder: string, asset: string, spent: bigint, closedAt: Date): Promise<void> {
    await this.reserve(holder, asset, 0n);
    await this.post(holder, closedAt, spent);
  }

  get changed(): { accounts: BudgetAccount[]; reservations: Reservation[] } {
    const rows = [...this.#changedReservations];
    const ids = new Set(rows.map((row) => row.accountId));
    return { accounts: [...ids].map((id) => this.accounts.get(id, this.#now)), reservations: rows };
  }
}
