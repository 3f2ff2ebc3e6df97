import { and, eq, isNull, lte, type SQL, sql } from 'drizzle-orm';
import { Accounts } from '../budgets/accounts.ts';
import { BUDGET_PREFIX, readTree, scopeOfBudget, selectTree, type Tree } from '../budgets/shared.ts';
import { budgetOwners, type SharedBudget, sharedBudgets } from '../budgets/tables.ts';
import { readUsage } from '../budgets/usage.ts';
import { eachAlone } from '../core/each-alone.ts';
import { canonicalJson } from '../core/hash.ts';
import { notFound, Refusal } from '../core/refusal.ts';
import type { Actor } from '../db/chain.ts';
import { addSeconds, NOW, one, type Sql } from '../db/database.ts';
import { isOnHold, readDeployment, recordForDeployment } from '../db/deployment.ts';
import { type Page, type PageRequest, selectPage } from '../db/page.ts';
import { agents, policies } from '../db/schema/agents.ts';
import { type Services, SYSTEM } from '../pipeline/services.ts';
import { type BudgetTerms, loosenedTerms } from '../policy/loosening.ts';
import { announce } from '../webhooks/outbox.ts';
import { webhooks } from '../webhooks/tables.ts';
import { MAX_BUDGET_DEPTH, type SharedBudgetView } from '../wire/budgets.ts';
import type { EventType, WebhookEvent } from '../wire/events.ts';
import { policyChanges } from './tables.ts';

const MAX_PER_OWNER = 1_000;
const MAX_APPLIED_PER_SWEEP = 200;

const ofOwner = (ownerId: string, which?: SQL): SQL | undefined =>
  and(eq(sharedBudgets.ownerId, ownerId), isNull(sharedBudgets.deletedAt), which);

/** One transaction under the lock on an owner's shared budgets. Its records go on the deployment's chain. */
interface Change {
  tx: Sql;
  tree: Tree;
  now: Date;
  held: boolean;
  record(event: string, details: Record<string, unknown>): Promise<void>;
  /** Records it, and tells the owner's webhooks. */
  tell(event: EventType, data: Omit<WebhookEvent['data'], 'sequence'>, details?: object): Promise<void>;
}

async function changeBudgets<Result>(
  services: Services,
  ownerId: string,
  actor: Actor,
  work: (change: Change) => Promise<Result>,
): Promise<Result> {
  const sends: (() => Promise<void>)[] = [];
  const result = await services.db.transaction(async (tx) => {
    await tx.insert(budgetOwners).values({ ownerId, termsHash: '' }).onConflictDoNothing();
    const tree = await readTree(tx, ownerId, true);
    const { now, ...state } = await readDeployment(tx);
    const record: Change['record'] = (event, details) =>
      recordForDeployment(tx, actor, { event, details: { ownerId, ...details } });
    const tell: Change['tell'] = async (event, data, details) => {
      await record(event, { ...data, ...details });
      sends.push(await announce(services, tx, event, data, eq(webhooks.ownerId, ownerId)));
    };
    const outcome = await work({
      tx,
      tree,
      now,
      held: isOnHold(services.config, state),
      record,
      tell,
    });
    const { hash } = await selectTree(tx, ownerId);
    await tx.update(budgetOwners).set({ termsHash: hash }).where(eq(budgetOwners.ownerId, ownerId));
    return outcome;
  });
  for (const send of sends) await send();
  return result;
}

/** Why the budget cannot have this parent. Null if it can. */
function faultOf({ byName }: Tree, name: string, parent: string | null): string | null {
  if (parent !== null && !byName.has(parent)) return `there is no budget named ${parent}. Make it first.`;
  const parentOf = (child: string): string | null =>
    child === name ? parent : (byName.get(child)?.parent ?? null);
  for (const start of [name, ...byName.keys()]) {
    let depth = 1;
    for (let above = parentOf(start); above !== null; above = parentOf(above)) {
      if (above === start) return 'a budget cannot be under itself.';
      if (++depth > MAX_BUDGET_DEPTH) return `budgets nest at most ${MAX_BUDGET_DEPTH} deep.`;
    }
  }
  return null;
}

const save = async (
  { tx }: Change,
  { id }: SharedBudget,
  fields: Partial<SharedBudget>,
): Promise<SharedBudget> =>
  one(await tx.update(sharedBudgets).set(fields).where(eq(sharedBudgets.id, id)).returning());

const NOT_PENDING = { pending: null, effectiveAt: null };

async function dropPending(change: Change, budget: SharedBudget, why: string): Promise<SharedBudget> {
  if (!budget.pending) return budget;
  const { id: policyChangeId, loosens } = budget.pending;
  await change.tell('policy.change_cancelled', { budget: budget.name, policyChangeId, loosens }, { why });
  return save(change, budget, NOT_PENDING);
}

const termsOf = ({ limits, parent }: BudgetTerms): BudgetTerms => ({ limits, parent });
const areSame = (a: BudgetTerms, b: BudgetTerms): boolean =>
  canonicalJson(termsOf(a)) === canonicalJson(termsOf(b));

async function setTerms(change: Change, budget: SharedBudget, terms: BudgetTerms): Promise<SharedBudget> {
  await change.record('budget.changed', { budget: budget.name, ...termsOf(terms) });
  return save(change, budget, { ...termsOf(terms), ...NOT_PENDING });
}

async function findBudget(db: Sql, ownerId: string, which: SQL): Promise<SharedBudget | undefined> {
  return (await db.select().from(sharedBudgets).where(ofOwner(ownerId, which)))[0];
}

export async function readSharedBudget(db: Sql, ownerId: string, name: string): Promise<SharedBudget> {
  const budget = await findBudget(db, ownerId, eq(sharedBudgets.name, name));
  if (!budget) throw notFound('budget');
  return budget;
}

/** A change that loosens it waits as a policy's does, and any change takes the place of one that waits. */
export function putSharedBudget(
  services: Services,
  ownerId: string,
  actor: Actor,
  name: string,
  terms: BudgetTerms,
): Promise<SharedBudget> {
  return changeBudgets(services, ownerId, actor, async (change) => {
    const { tx, tree, now } = change;
    const fault = faultOf(tree, name, terms.parent);
    if (fault) throw new Refusal(400, 'invalid_request', `parent: ${fault}`);
    const found = await findBudget(tx, ownerId, eq(sharedBudgets.name, name));
    if (!found) {
      if (tree.byName.size >= MAX_PER_OWNER)
        throw new Refusal(409, 'too_many_budgets', `An owner may have ${MAX_PER_OWNER} shared budgets.`);
      await change.record('budget.created', { budget: name, ...terms });
      const rows = await tx
        .insert(sharedBudgets)
        .values({ id: services.runtime.newId(BUDGET_PREFIX), ownerId, name, ...terms, createdAt: now })
        .onConflictDoUpdate({
          target: [sharedBudgets.ownerId, sharedBudgets.name],
          set: { ...terms, deletedAt: null },
        })
        .returning();
      return one(rows);
    }

    const loosens = loosenedTerms(found, terms);
    const delay = loosens.length > 0 ? services.config.policyDelaySeconds : 0;
    if (delay > 0 && found.pending && areSame(found.pending, terms)) return found;
    const budget = await dropPending(change, found, 'A later change took its place.');
    if (delay === 0) return areSame(budget, terms) ? budget : setTerms(change, budget, terms);
    const pending = { id: services.runtime.newId('pch'), ...terms, loosens, requestedBy: actor.subject };
    const effectiveAt = addSeconds(now, delay);
    const data = {
      budget: name,
      policyChangeId: pending.id,
      loosens,
      effectiveAt: effectiveAt.toISOString(),
    };
    await change.tell('policy.change_pending', data);
    return save(change, budget, { pending, effectiveAt });
  });
}

/** What names the budget, now or in a change that waits. */
async function userOf(tx: Sql, ownerId: string, name: string): Promise<string | undefined> {
  const child = await findBudget(tx, ownerId, sql`${name} in (parent, pending ->> 'parent')`);
  if (child) return `The budget ${child.name}`;
  const names = (policy: SQL): SQL => sql`jsonb_exists(${policy} -> 'budgets', ${name})`;
  const [member] = await tx
    .select({ id: agents.id })
    .from(agents)
    .innerJoin(policies, and(eq(policies.agentId, agents.id), eq(policies.version, agents.policyVersion)))
    .leftJoin(policyChanges, eq(policyChanges.agentId, agents.id))
    .where(
      sql`${agents.ownerId} = ${ownerId} and standing <> 'deactivated'
        and (${names(sql`policy`)} or ${names(sql`proposed -> 'policy'`)})`,
    )
    .limit(1);
  return member && `The policy of ${member.id}`;
}

/** Only one that binds nothing, so that deleting it is no way round the delay. */
export function deleteSharedBudget(
  services: Services,
  ownerId: string,
  actor: Actor,
  name: string,
): Promise<void> {
  return changeBudgets(services, ownerId, actor, async (change) => {
    const budget = await readSharedBudget(change.tx, ownerId, name);
    const user = await userOf(change.tx, ownerId, name);
    if (user) throw new Refusal(409, 'budget_in_use', `${user} names this budget. Change that first.`);
    await dropPending(change, budget, 'The budget was deleted.');
    await change.record('budget.deleted', { budget: name });
    await save(change, budget, { deletedAt: change.now });
  });
}

export function cancelBudgetChange(
  services: Services,
  ownerId: string,
  actor: Actor,
  id: string,
): Promise<void> {
  return changeBudgets(services, ownerId, actor, async (change) => {
    const budget = await findBudget(change.tx, ownerId, sql`pending ->> 'id' = ${id}`);
    if (!budget) throw notFound('waiting policy change');
    await dropPending(change, budget, 'Its owner cancelled it.');
  });
}

export async function applyDueBudgets(services: Services): Promise<void> {
  const isDue = lte(sharedBudgets.effectiveAt, NOW);
  const due = await services.db.sql
    .select({ id: sharedBudgets.id, ownerId: sharedBudgets.ownerId })
    .from(sharedBudgets)
    .where(isDue)
    .orderBy(sharedBudgets.effectiveAt)
    .limit(MAX_APPLIED_PER_SWEEP);
  await eachAlone(due, ({ id, ownerId }) =>
    changeBudgets(services, ownerId, SYSTEM, async (change) => {
      const budget = await findBudget(change.tx, ownerId, sql`id = ${id} and ${isDue}`);
      // A restored backup may bring back a change that was cancelled.
      if (!budget?.pending || change.held) return;
      const { id: policyChangeId, loosens, requestedBy, parent } = budget.pending;
      const fault = faultOf(change.tree, budget.name, parent);
      if (fault) {
        await dropPending(change, budget, `parent: ${fault}`);
        return;
      }
      await setTerms(change, budget, budget.pending);
      await change.tell(
        'policy.change_applied',
        { budget: budget.name, policyChangeId, loosens },
        { requestedBy },
      );
    }),
  );
}

export const listSharedBudgets = (db: Sql, ownerId: string, page: PageRequest): Promise<Page<SharedBudget>> =>
  selectPage(db, sharedBudgets, ofOwner(ownerId), page);

/** Of one owner's budgets, with what each has spent, reserved and left. */
export async function sharedBudgetViews(
  db: Sql,
  ownerId: string,
  rows: readonly SharedBudget[],
): Promise<SharedBudgetView[]> {
  const { now } = await readDeployment(db);
  const usage = await readUsage(new Accounts(db, ownerId), rows.map(scopeOfBudget), now);
  return rows.map(({ id, name, limits, parent, pending, effectiveAt, createdAt }) => ({
    name,
    limits,
    parent,
    usage: usage.get(id) ?? [],
    pending: pending && effectiveAt && { ...pending, effectiveAt: effectiveAt.toISOString() },
    createdAt: createdAt.toISOString(),
  }));
}
