import { and, eq, isNull, sql } from 'drizzle-orm';
import { LRUCache } from 'lru-cache';
import { hashOf } from '../core/hash.ts';
import { param, prepared, type Sql } from '../db/database.ts';
import type { Scope } from '../policy/scopes.ts';
import { budgetOwners, type SharedBudget, sharedBudgets } from './tables.ts';

export const BUDGET_PREFIX = 'bud';
export const isShared = (accountId: string): boolean => accountId.startsWith(`${BUDGET_PREFIX}_`);

type Terms = Pick<SharedBudget, 'id' | 'name' | 'parent' | 'limits'>;

/** An owner's shared budgets, as they are in force. */
export interface Tree {
  hash: string;
  byName: ReadonlyMap<string, Terms>;
}

export async function selectTree(db: Sql, ownerId: string): Promise<Tree> {
  const { id, name, parent, limits } = sharedBudgets;
  const rows = await db
    .select({ id, name, parent, limits })
    .from(sharedBudgets)
    .where(and(eq(sharedBudgets.ownerId, ownerId), isNull(sharedBudgets.deletedAt)))
    .orderBy(sharedBudgets.serial);
  return { hash: hashOf('purser/budgets/1', rows), byName: new Map(rows.map((row) => [row.name, row])) };
}

const hashReader = (
  name: string,
  lock: boolean,
): ((db: Sql, ownerId: string) => Promise<string | undefined>) => {
  const statement = prepared(name, (db) => {
    const query = db
      .select({ hash: budgetOwners.termsHash })
      .from(budgetOwners)
      .where(sql`owner_id = ${param('ownerId')}`);
    return lock ? query.for('no key update') : query;
  });
  return async (db, ownerId) => (await statement(db).execute({ ownerId }))[0]?.hash;
};
const selectHash = hashReader('budgets_hash', false);
const lockHash = hashReader('lock_budgets', true);

const byHash = new LRUCache<string, Tree>({
  maxSize: 50_000,
  sizeCalculation: ({ byName }) => 1 + byName.size,
});

/** With `lock`, neither the budgets nor their accounts change until the transaction ends. Take any agent's lock first. */
export async function readTree(db: Sql, ownerId: string, lock = false): Promise<Tree> {
  const hash = await (lock ? lockHash : selectHash)(db, ownerId);
  if (hash === undefined) return { hash: '', byName: new Map() };
  const tree = byHash.get(hash) ?? (await selectTree(db, ownerId));
  byHash.set(tree.hash, tree);
  return tree;
}

export const scopeOfBudget = ({ id, name, limits }: Terms): Scope => ({ id, type: 'budget', name, limits });

/** These and all above them, each once. */
export function withParents({ byName }: Tree, names: readonly string[]): Scope[] {
  const wanted = new Set(names);
  // A set's loop also visits what is added on the way.
  return Array.from(wanted.values(), (name) => {
    const budget = byName.get(name);
    if (!budget) throw new Error(`The shared budget ${name} is missing.`);
    if (budget.parent !== null) wanted.add(budget.parent);
    return scopeOfBudget(budget);
  });
}
