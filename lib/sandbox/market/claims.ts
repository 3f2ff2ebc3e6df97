import { StrKey, xdr } from '@stellar/stellar-sdk/base';
import { XLM } from '../entries.ts';
import { accountIdOf, addressOf, assetName, assetOf } from '../names.ts';
import type { Claim } from './book.ts';

// Trades as a result holds them.

export function claimXdr({ maker, offerId, sells, sold, buys, bought }: Claim): xdr.ClaimAtom {
  const sums = {
    assetSold: assetOf(sells),
    amountSold: sold,
    assetBought: assetOf(buys),
    amountBought: bought,
  };
  return offerId === undefined
    ? xdr.ClaimAtom.claimAtomTypeLiquidityPool(
        new xdr.ClaimLiquidityAtom({ liquidityPoolId: new xdr.PoolId(maker), ...sums }),
      )
    : xdr.ClaimAtom.claimAtomTypeOrderBook(
        new xdr.ClaimOfferAtom({ sellerId: accountIdOf(maker), offerId, ...sums }),
      );
}

function readClaim(atom: xdr.ClaimAtom): Claim {
  const { assetSold, amountSold: sold, assetBought, amountBought: bought } = atom.value;
  const sums = { sells: assetName(assetSold) ?? XLM, sold, buys: assetName(assetBought) ?? XLM, bought };
  if (atom.type === 'claimAtomTypeLiquidityPool')
    return { maker: atom.value.liquidityPoolId.toXdr('hex'), ...sums };
  const maker =
    atom.type === 'claimAtomTypeV0'
      ? StrKey.encodeEd25519PublicKey(atom.value.sellerEd25519.toBytes())
      : addressOf(atom.value.sellerId);
  return { maker, offerId: atom.value.offerId, ...sums };
}

export interface Trades {
  claims: Claim[];
  /** Of a path payment: what left its source, and what arrived. */
  path?: { sent: bigint; received: bigint };
}

/** Undefined for an operation that cannot trade, or that failed. */
export function tradesOf(result: xdr.OperationResult | undefined): Trades | undefined {
  const own = result?.type === 'opInner' ? result.tr.value : undefined;
  if (own?.type === 'manageSellOfferSuccess' || own?.type === 'manageBuyOfferSuccess')
    return { claims: own.value.offersClaimed.map(readClaim) };
  if (own?.type !== 'pathPaymentStrictReceiveSuccess' && own?.type !== 'pathPaymentStrictSendSuccess')
    return undefined;
  const claims = own.value.offers.map(readClaim);
  const received = own.value.last.amount;
  const secondHop = claims.findIndex(({ buys }) => buys !== claims[0]?.buys);
  const firstHop = secondHop < 0 ? claims : claims.slice(0, secondHop);
  const sent = claims.length > 0 ? firstHop.reduce((sum, { bought }) => sum + bought, 0n) : received;
  return { claims, path: { sent, received } };
}
