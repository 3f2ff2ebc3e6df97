import { splitAddress } from '../core/address.ts';
import { greatest, toStroops } from '../core/amount.ts';
import { splitAsset, XLM } from '../core/asset.ts';
import type { Services } from '../pipeline/services.ts';
import type { BalanceView } from '../wire/funds.ts';

/** XLM keeps back the highest fee that Purser would bid. */
export const mostToWithdraw = ({ config }: Services, { asset, spendable }: BalanceView): bigint =>
  greatest(0n, toStroops(spendable) - (asset === XLM ? config.maxFee : 0n));

/** The issued assets among these for which the treasury has no trustline, no authorisation or no room. */
export async function refusedByTreasury(
  { ledger }: Services,
  treasury: string,
  balances: BalanceView[],
): Promise<string[]> {
  const { account: address } = splitAddress(treasury);
  const held = balances.filter(
    ({ asset, balance }) => asset !== XLM && toStroops(balance) > 0n && splitAsset(asset).issuer !== address,
  );
  if (held.length === 0) return [];
  const { accounts } = await ledger.accounts(
    [address],
    held.map(({ asset }) => asset),
  );
  return held.flatMap(({ asset, balance }) => {
    const line = accounts.get(address)?.trustlines.get(asset);
    const fits = line?.authorized && line.balance + line.buyingLiabilities + toStroops(balance) <= line.limit;
    return fits ? [] : asset;
  });
}
