import { and, eq, inArray, ne, type SQL, sql } from 'drizzle-orm';
import { Accounts } from '../budgets/accounts.ts';
import { scopeOfBudget, withParents } from '../budgets/shared.ts';
import { readMeters } from '../budgets/usage.ts';
import type { Sql } from '../db/database.ts';
import { agents, policies } from '../db/schema/agents.ts';
import { type Meter, refillOf, remainingOf } from '../policy/limits.ts';
import type { ScopeLimits } from '../policy/schema.ts';
import type { Scope } from '../policy/scopes.ts';
import type { Window } from '../policy/windows.ts';

/** How one limit stands, in stroops. */
export interface Room {
  asset: string;
  window: Window;
  spent: bigint;
  reserved: bigint;
  left: bigint;
  /** Spent and reserved, as a part of this limit. */
  used: number;
  /** A shared budget above it that has less left, and so says what `left` is. */
  cappedBy: string | null;
  resetsAt: Date | null;
}

export interface Standing {
  id: string;
  name: string;
  /** Of every limit. */
  rooms: Room[];
  /** The most that is used of any. */
  used: number;
}

export interface BudgetStanding extends Standing {
  parent: string | null;
}

export interface AgentStanding extends Standing {
  /** Those that it draws on, parents too. */
  budgets: string[];
}

const leastLeft = (a: Meter, b: Meter): Meter => (remainingOf(b) < remainingOf(a) ? b : a);

function roomOf(meter: Meter, above: Meter[], now: Date): Room {
  const { asset, window, limit, spent, held } = meter;
  const binding = above.filter((each) => each.asset === asset).reduce(leastLeft, meter);
  return {
    asset,
    window,
    spent,
    reserved: held,
    left: remainingOf(binding),
    used: limit === 0n ? Number(spent + held > 0n) : Number(((spent + held) * 10_000n) / limit) / 10_000,
    cappedBy: binding === meter ? null : (binding.scope.name ?? null),
    resetsAt: refillOf(binding, 0n, now),
  };
}

/** A scope, and all the others that its payments draw on. */
interface Nested {
  scope: Scope;
  above: Scope[];
}

/** In two statements, however many there are. */
export async function readStandings<Each extends Nested>(
  accounts: Accounts,
  nested: Each[],
  now: Date,
): Promise<(Each & Standing)[]> {
  const scopes = new Map(nested.flatMap(({ scope, above }) => [scope, ...above]).map((one) => [one.id, one]));
  const meters = new Map([...scopes.keys()].map((id): [string, Meter[]] => [id, []]));
  for (const meter of await readMeters(accounts, [...scopes.values()], now))
    meters.get(meter.scope.id)?.push(meter);
  const metersOf = ({ id }: Scope): Meter[] => meters.get(id) ?? [];
  return nested.map((each) => {
    const { scope, above } = each;
    const rooms = metersOf(scope).map((meter) => roomOf(meter, above.flatMap(metersOf), now));
    const used = Math.max(0, ...rooms.map((room) => room.used));
    return { ...each, id: scope.id, name: scope.name ?? '', rooms, used };
  });
}

const fullestFirst = (a: Standing, b: Standing): number =>
  b.used - a.used || a.name.localeCompare(b.name, 'en', { numeric: true });

export async function readBudgetStandings(db: Sql, ownerId: string, now: Date): Promise<BudgetStanding[]> {
  const accounts = new Accounts(db, ownerId);
  const tree = await accounts.tree();
  const nested = [...tree.byName.values()].map((terms) => ({
    scope: scopeOfBudget(terms),
    above: withParents(tree, terms.parent === null ? [] : [terms.parent]),
    parent: terms.parent,
  }));
  return (await readStandings(accounts, nested, now)).toSorted(fullestFirst);
}

/** Of those that are not deactivated. It leaves each policy's payees, which may be thousands, in the database. */
export async function readAgentScopes(
  db: Sql,
  accounts: Accounts,
  ownerId: string,
  which?: SQL,
): Promise<Nested[]> {
  const found = await db
    .select({
      id: agents.id,
      name: agents.name,
      limits: sql<ScopeLimits>`policy -> 'limits'`,
      budgets: sql<string[] | null>`policy -> 'budgets'`,
    })
    .from(agents)
    .innerJoin(policies, and(eq(policies.agentId, agents.id), eq(policies.version, agents.policyVersion)))
    .where(and(eq(agents.ownerId, ownerId), ne(agents.standing, 'deactivated'), which));
  const tree = await accounts.tree();
  return found.map(({ budgets, ...own }) => ({
    scope: { ...own, type: 'agent' },
    // A policy and the tree are read a moment apart.
    above: withParents(tree, budgets?.filter((name) => tree.byName.has(name)) ?? []),
  }));
}

export async function readAgentStandings(
  db: Sql,
  ownerId: string,
  now: Date,
  ids?: string[],
): Promise<AgentStanding[]> {
  const accounts = new Accounts(db, ownerId);
  const nested = await readAgentScopes(db, accounts, ownerId, ids && inArray(agents.id, ids));
  return (await readStandings(accounts, nested, now))
    .map((each) => ({ ...each, budgets: each.above.flatMap(({ name }) => name ?? []) }))
    .toSorted(fullestFirst);
}

/** For each asset, the limit that will stop it first. The fullest asset comes first. */
export function tightest({ rooms }: Standing): Room[] {
  const byAsset = new Map<string, Room>();
  for (const room of rooms) {
    const other = byAsset.get(room.asset);
    if (!other || room.left < other.left || (room.left === other.left && room.used > other.used))
      byAsset.set(room.asset, room);
  }
  return [...byAsset.values()].toSorted((a, b) => b.used - a.used);
}
