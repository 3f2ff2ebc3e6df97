import { xdr } from '@stellar/stellar-sdk/base';
import { INT64_MAX, poolKey } from '../entries.ts';
import type { Pool } from '../entries.ts';
import { assetOf, sha256 } from '../names.ts';
import type { View } from '../state.ts';
import type { Claim } from './book.ts';
import { type Capacity, divideUp, type Rounding } from './rounding.ts';

export const POOL_FEE_BPS = 30;
const WHOLE = 10_000n;
const AFTER_FEE = WHOLE - BigInt(POOL_FEE_BPS);

type Pair = Pick<Pool, 'assetA' | 'assetB'>;

function pairOf(one: string, other: string): Pair {
  const inOrder = Buffer.compare(assetOf(one).toXdr(), assetOf(other).toXdr()) < 0;
  return inOrder ? { assetA: one, assetB: other } : { assetA: other, assetB: one };
}

export const poolParameters = ({ assetA, assetB }: Pair): xdr.LiquidityPoolConstantProductParameters =>
  new xdr.LiquidityPoolConstantProductParameters({
    assetA: assetOf(assetA),
    assetB: assetOf(assetB),
    fee: POOL_FEE_BPS,
  });

const idOf = (pair: Pair): string =>
  sha256(xdr.LiquidityPoolParameters.liquidityPoolConstantProduct(poolParameters(pair)).toXdr()).toString(
    'hex',
  );

/** `reserves` has the stroops of each of two assets. */
export function newPool(reserves: Record<string, bigint>, modified: number): Pool {
  const [one = '', other = '', ...more] = Object.keys(reserves);
  if (!other || more.length > 0 || Object.values(reserves).some((each) => each <= 0n || each > INT64_MAX))
    throw new RangeError('A pool holds some of each of two assets.');
  const pair = pairOf(one, other);
  const [reserveA = 0n, reserveB = 0n] = [reserves[pair.assetA], reserves[pair.assetB]];
  const shares = BigInt(Math.floor(Math.sqrt(Number(reserveA * reserveB))));
  return { kind: 'pool', poolId: idOf(pair), ...pair, reserveA, reserveB, shares, holders: 1, modified };
}

export const poolOf = (view: View, one: string, other: string): Pool | undefined =>
  view.get(poolKey(idOf(pairOf(one, other)))) as Pool | undefined;

/** The whole trade with the pool, and the pool after it. Undefined if it cannot do all of it. */
export function tradeWithPool(
  pool: Pool,
  buys: string,
  taker: Capacity,
  rounding: Rounding,
): { claim: Claim; after: Pool } | undefined {
  const buysA = buys === pool.assetA;
  const [held, stock] = buysA ? [pool.reserveA, pool.reserveB] : [pool.reserveB, pool.reserveA];
  const fixedSend = rounding === 'strictSend';
  if (held === 0n || (!fixedSend && taker.receive >= stock)) return undefined;
  const [bought, sold] = fixedSend
    ? [taker.send, (AFTER_FEE * stock * taker.send) / (WHOLE * held + AFTER_FEE * taker.send)]
    : [divideUp(WHOLE * held * taker.receive, (stock - taker.receive) * AFTER_FEE), taker.receive];
  if (sold === 0n || held + bought > INT64_MAX) return undefined;
  const [reserveA, reserveB] = buysA ? [held + bought, stock - sold] : [stock - sold, held + bought];
  const claim = { maker: pool.poolId, sells: buysA ? pool.assetB : pool.assetA, sold, buys, bought };
  return { claim, after: { ...pool, reserveA, reserveB } };
}
