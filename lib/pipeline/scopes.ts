import { limitView } from '../budgets/usage.ts';
import type { Debit } from '../db/movements.ts';
import { lowAt, type Meter, type Shortfall, shortfallOf } from '../policy/limits.ts';
import { accountId, type Bounds, commonScopes, type Draw, drawsOf } from '../policy/scopes.ts';
import { endOf, HOUR_MS } from '../policy/windows.ts';
import type { LockedAgent } from './locked-agent.ts';
import { endTasks } from './task-ends.ts';

// Reserving against every scope that binds a payment, under the agent's lock. Each step reads its accounts in
// one statement, so `weigh` on the draws of many payments at once makes the rest of their steps read nothing.

/** With `lock`, the shared budgets stay as they are read. An agent in none takes no lock. */
export async function readBounds(locked: LockedAgent, taskId: string | null, lock: boolean): Promise<Bounds> {
  const { agent, budgets } = locked;
  const policy = await locked.policy();
  const tasks = taskId === null ? [] : await locked.taskChain(taskId);
  return {
    agentId: agent.id,
    policy,
    budgets: await budgets.accounts.sharedScopes(agent, policy, lock),
    tasks,
  };
}

/** `own` is what the intent has reserved already, by account. */
export async function weigh(
  { budgets: { accounts }, now }: LockedAgent,
  draws: readonly Draw[],
  own?: ReadonlyMap<string, bigint>,
): Promise<Shortfall | null> {
  await accounts.read(draws, now);
  return shortfallOf(draws, (draw) => accounts.meters(draw, now, own?.get(draw.accountId)), now);
}

/** What `warned` must reach for this window to have had its warning, and what it is then set to. */
function marksOf({ window, limit, period }: Meter, now: Date): [due: bigint, next: bigint] {
  if (window === 'total') return [limit, limit];
  const end = window === 'hour' ? now.getTime() + HOUR_MS : endOf(window, period);
  return [BigInt(now.getTime()), BigInt(end - 1)];
}

function warnIfLow(locked: LockedAgent, draw: Draw): void {
  const { now, budgets } = locked;
  for (const meter of budgets.accounts.meters(draw, now)) {
    const account = budgets.accounts.get(draw.accountId, now);
    const [due, next] = marksOf(meter, now);
    if (meter.spent + meter.held < lowAt(meter.limit) || BigInt(account.warned[meter.window] ?? -1) >= due)
      continue;
    budgets.accounts.set({ ...account, warned: { ...account.warned, [meter.window]: String(next) } });
    locked.record({ event: 'budget.low', details: { limit: limitView(meter, now) } });
  }
}

/** For draws that `weigh` has found room for, with the shared budgets locked. */
export async function reserve(locked: LockedAgent, holder: string, draws: readonly Draw[]): Promise<void> {
  await locked.budgets.reserveAll(holder, draws);
  for (const draw of draws) if (draw.amount > 0n) warnIfLow(locked, draw);
}

/** Counts what the ledger shows and no intent explains. Below zero it takes that back. */
export async function chargeScopes(
  locked: LockedAgent,
  holder: string,
  { asset, amount, counterparty: to }: Debit,
  closedAt: Date,
): Promise<void> {
  const bounds = await readBounds(locked, null, true);
  const scopes =
    to === null
      ? commonScopes(bounds)
      : drawsOf(bounds, [{ to, asset, maxOut: 0n }]).map(({ scope }) => scope);
  await locked.budgets.reserveAll(
    holder,
    scopes.map(({ id }) => ({ accountId: accountId(id, asset), amount: 0n })),
  );
  await locked.budgets.post(holder, closedAt, amount);
  if (amount > 0n)
    await endTasks(locked, undefined, 'A restored database does not know which task made a payment.');
}
