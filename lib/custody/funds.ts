import { formatAmount } from '../core/amount.ts';
import { XLM } from '../core/asset.ts';
import { readContractFunds } from './account-contract.ts';
import type { Services } from '../pipeline/services.ts';
import { spendableOf, spendableXlm } from '../stellar/spendable.ts';
import { readPolicy } from '../db/policies.ts';
import type { BalanceView } from '../wire/funds.ts';
import type { Agent } from '../db/schema/agents.ts';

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
