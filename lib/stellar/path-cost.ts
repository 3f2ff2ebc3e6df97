import type { xdr } from '@stellar/stellar-sdk/base';
import { innerResult } from './result.ts';

function costOf({ offers, last }: xdr.PathPaymentStrictReceiveResultSuccess): bigint {
  const [first] = offers;
  if (!first) return last.amount;
  const secondHop = offers.findIndex(({ value }) => !value.assetBought.equals(first.value.assetBought));
  return offers
    .slice(0, secondHop < 0 ? undefined : secondHop)
    .reduce((sum, { value }) => sum + value.amountBought, 0n);
}

/** The stroops that each path payment of a transaction took. No field says: it is the sum of the first hop's trades. */
export function pathCosts(resultXdr: string): bigint[] {
  const result = innerResult(resultXdr);
  return (result?.type === 'txSuccess' ? result.results : []).flatMap((each) => {
    const own = each.type === 'opInner' ? each.tr.value : null;
    return own?.type === 'pathPaymentStrictReceiveSuccess' ? costOf(own.value) : [];
  });
}
