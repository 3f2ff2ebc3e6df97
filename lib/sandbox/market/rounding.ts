import { INT64_MAX } from '../entries.ts';
import type { Price } from '../entries.ts';

// How much changes hands when a taker meets one offer. Stroops are whole, so someone must lose the fraction.

/** Which side of the trade is fixed: neither for an offer, else as the path payment's name says. */
export type Rounding = 'offer' | 'strictReceive' | 'strictSend';

/** The most that one side can send and receive. */
export interface Capacity {
  send: bigint;
  receive: bigint;
}

export interface Fill {
  /** What the offer's maker sells and buys. */
  sold: bigint;
  bought: bigint;
  /** The offer is the larger, and so stays in the book. */
  stays: boolean;
}

export const UNLIMITED: Capacity = { send: INT64_MAX, receive: INT64_MAX };

export const least = (a: bigint, b: bigint): bigint => (a < b ? a : b);
export const divideUp = (dividend: bigint, divisor: bigint): bigint => (dividend + divisor - 1n) / divisor;

/** Rounds in favour of the side that stays. */
export function roughFill(
  price: Price,
  maker: Capacity,
  taker: Capacity,
  rounding: Rounding = 'offer',
): Fill {
  const [n, d] = [BigInt(price.n), BigInt(price.d)];
  const offered = least(maker.send * n, maker.receive * d);
  const wanted = least(taker.send * d, taker.receive * n);
  const stays = offered > wanted;
  const value = least(offered, wanted);
  if (stays && rounding === 'strictSend')
    return { sold: value / n, bought: least(taker.send, maker.receive), stays };
  if (n > d || (stays && rounding === 'strictReceive')) {
    const sold = value / n;
    return { sold, bought: stays ? divideUp(sold * n, d) : (sold * n) / d, stays };
  }
  const bought = value / d;
  return { sold: stays ? (bought * d) / n : divideUp(bought * d, n), bought, stays };
}

/** Nothing is traded where rounding would give something for nothing, or move an offer's price by over 1%. */
export function fill(price: Price, maker: Capacity, taker: Capacity, rounding: Rounding = 'offer'): Fill {
  const rough = roughFill(price, maker, taker, rounding);
  if (rounding === 'strictSend') return rough;
  const worth = rough.sold * BigInt(price.n);
  const error = 100n * (worth - rough.bought * BigInt(price.d));
  const skewed = rounding === 'offer' && (error > worth || -error > worth);
  return rough.sold === 0n || rough.bought === 0n || skewed ? { ...rough, sold: 0n, bought: 0n } : rough;
}
