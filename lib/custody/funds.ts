import { formatAmount, greatest, toStroops } from '../core/amount.ts';
import { XLM } from '../core/asset.ts';
import { readContractFunds } from './account-contract.ts';
import type { Services } from '../pipeline/services.ts';
import { spendableOf, spendableXlm } from '../stellar/spendable.ts';
import { addSeconds } from '../db/database.ts';
import { readDeployment } from '../db/deployment.ts';
import { readPolicy } from '../db/policies.ts';
import type { Allowance, BudgetView, BalanceView } from '../wire/funds.ts';
import { type Budget, FEES, startOfDay } from '../budgets/budget.ts';
import { Budgets } from '../budgets/budgets.ts';
import type { Agent } from '../db/schema/agents.ts';

function allowance(budget: Budget, dailyLimit: string, monthlyLimit?: string): Allowance {
  const leftToday = greatest(0n, toStroops(dailyLimit) - budget.spentToday);
  const leftThisMonth = monthlyLimit ? toStroops(monthlyLimit) - budget.spentThisMonth : null;
  // On a tie, midnight would add nothing.
  const monthBinds = leftThisMonth !== null && leftThisMonth <= leftToday;
  const left = monthBinds ? leftThisMonth : leftToday;
  const today = startOfDay(budget.day);
  const nextMonth = new Date(Date.UTC(today.getUTCFullYear(), today.getUTCMonth() + 1));
  return {
    asset: budget.asset,
    spent: formatAmount(budget.spentToday),
    held: formatAmount(budget.held),
    remaining: formatAmount(greatest(0n, left - budget.held)),
    window: monthBinds ? 'month' : 'day',
    resetsAt: (monthBinds ? nextMonth : addSeconds(today, 86_400)).toISOString(),
  };
}

export async function readBudget({ db }: Services, agent: Agent): Promise<BudgetView> {
  const { allowedAssets, limits, dailyFeeLimit } = await readPolicy(db.sql, agent);
  const { now } = await readDeployment(db.sql);
  const budgets = await Budgets.read(db.sql, agent.id, now);
  return {
    data: await Promise.all(
      [...new Set(allowedAssets)].map(async (asset) =>
        allowance(
          await budgets.of(asset),
          limits[asset]?.dailySpendingLimit ?? '0',
          limits[asset]?.monthlySpendingLimit,
        ),
      ),
    ),
    fees: { ...allowance(await budgets.of(FEES), dailyFeeLimit), asset: XLM },
  };
}

const view = (asset: string, balance: bigint, spendable: bigint): BalanceView => ({
  asset,
  balance: formatAmount(balance),
  spendable: formatAmount(spendable),
});

/** Empty until the account exists. */
async function readOwnBalances({ db, ledger, watch }: Services, agent: Agent): Promise<BalanceView[]> {
  if (agent.address === null) return [];
  const issued = (await readPolicy(db.sql, agent)).allowedAssets.filter((asset) => asset !== XLM);
  const [{ baseReserve }, { accounts }] = await Promise.all([
    watch.head(),
    ledger.accounts([agent.address], issued),
  ]);
  const account = accounts.get(agent.address);
  if (!account) return [];
  return [
    view(XLM, account.balance, spendableXlm(account, baseReserve)),
    ...[...account.trustlines].map(([asset, line]) => view(asset, line.balance, spendableOf(line))),
  ];
}

export async function readBalances(services: Services, agent: Agent): Promise<BalanceView[]> {
  if (agent.contractAddress === null) return readOwnBalances(services, agent);
  const [funds, own] = await Promise.all([
    readContractFunds(services, agent, agent.contractAddress),
    readOwnBalances(services, agent),
  ]);
  return [
    ...funds.map(({ asset, amount, authorized }) => ({
      ...view(asset, amount, authorized ? amount : 0n),
      heldBy: 'contract' as const,
    })),
    ...own.map((balance) => ({ ...balance, spendable: formatAmount(0n), heldBy: 'fee_account' as const })),
  ];
}
