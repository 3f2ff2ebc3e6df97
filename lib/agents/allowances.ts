import { Accounts } from '../budgets/accounts.ts';
import { FEES, feesKeptBack } from '../budgets/budget.ts';
import { readChains, taskIdOf } from '../budgets/tasks.ts';
import { limitView, readMeters } from '../budgets/usage.ts';
import { formatAmount, toStroops } from '../core/amount.ts';
import { XLM } from '../core/asset.ts';
import { one, type Sql } from '../db/database.ts';
import { readDeployment } from '../db/deployment.ts';
import { readPolicy } from '../db/policies.ts';
import type { Agent } from '../db/schema/agents.ts';
import type { Caller } from '../pipeline/caller.ts';
import type { Services } from '../pipeline/services.ts';
import { type Meter, refillOf, remainingOf } from '../policy/limits.ts';
import { destinationStanding, payeesOf } from '../policy/payees.ts';
import { commonScopes, limitedPayees, narrowedTo, type Scope, type TaskScope } from '../policy/scopes.ts';
import type { Allowance, BudgetView } from '../wire/funds.ts';

// What a caller may pay, and whom: an agent's, narrowed by the caller's task.

type Asker = Pick<Caller, 'keyId'>;

async function tasksOf(db: Sql, asker: Asker): Promise<TaskScope[]> {
  const id = taskIdOf(asker);
  return id === null ? [] : ((await readChains(db, [id])).get(id) ?? []);
}

/** From all the limits on one asset. */
function allowanceOf(meters: Meter[], now: Date): Allowance {
  const refill = (meter: Meter): number => refillOf(meter, 0n, now)?.getTime() ?? Infinity;
  // On a tie, the earlier refill would add nothing.
  const tightest = meters.reduce((a, b) =>
    remainingOf(b) < remainingOf(a) || (remainingOf(b) === remainingOf(a) && refill(b) >= refill(a)) ? b : a,
  );
  const today = one(meters.filter(({ scope, window }) => scope.type === 'agent' && window === 'day'));
  const { asset, spent, held } = limitView(today, now);
  const { remaining, window, resetsAt } = limitView(tightest, now);
  return { asset, spent, held, remaining, window, resetsAt };
}

export async function readBudget(
  { db }: Services,
  agent: Agent,
  asker: Asker = { keyId: null },
): Promise<BudgetView> {
  const policy = await readPolicy(db.sql, agent);
  const { now } = await readDeployment(db.sql);
  const accounts = new Accounts(db.sql, agent.ownerId);
  const tasks = await tasksOf(db.sql, asker);
  const bounds = { agentId: agent.id, policy, budgets: await accounts.sharedScopes(agent, policy), tasks };
  const assets = new Set(policy.allowedAssets.filter((asset) => tasks.every(({ limits }) => limits[asset])));
  const feeLimit = toStroops(policy.dailyFeeLimit) - feesKeptBack(policy, tasks.length > 0);
  const ofFees: Scope = {
    id: agent.id,
    type: 'agent',
    limits: { [FEES]: { dailySpendingLimit: formatAmount(feeLimit) } },
  };

  const all = await readMeters(accounts, [ofFees, ...commonScopes(bounds), ...limitedPayees(bounds)], now);
  const meters = all.filter(({ asset }) => assets.has(asset));
  const common = meters.filter(({ scope }) => scope.type !== 'payee');
  return {
    data: [...assets].map((asset) =>
      allowanceOf(
        common.filter((meter) => meter.asset === asset),
        now,
      ),
    ),
    fees: {
      ...allowanceOf(
        all.filter(({ scope }) => scope === ofFees),
        now,
      ),
      asset: XLM,
    },
    limits: meters.map((meter) => limitView(meter, now)),
  };
}

export async function readPayeeNames(
  { db }: Services,
  agent: Agent,
  asker: Asker,
): Promise<{ name: string }[]> {
  const policy = await readPolicy(db.sql, agent);
  const narrowed = (await tasksOf(db.sql, asker)).flatMap(({ payees }) =>
    payees ? narrowedTo(policy, payees) : [],
  );
  return payeesOf(policy).flatMap(({ name, address: to, memo }) =>
    name !== undefined && narrowed.every((each) => destinationStanding(each, { to, memo }) === 'allowed')
      ? { name }
      : [],
  );
}
