import type { Offer } from '../entries.ts';
import type { Draft } from '../state.ts';
import { bookOf, type Claim, cross } from './book.ts';
import { poolOf, tradeWithPool } from './pools.ts';
import { type Capacity, type Rounding, UNLIMITED } from './rounding.ts';

const MAX_CLAIMS = 1000;

export interface Order {
  /** Who may not cross an offer of their own. */
  taker: string | undefined;
  sends: string;
  receives: string;
  most: Capacity;
  rounding: Rounding;
  accepts?: (offer: Offer) => boolean;
  /** Trades that the same operation has made already. */
  claimed?: number;
}

export interface Conversion {
  end: 'filled' | 'tooFewOffers' | 'crossSelf' | 'tooMuchWork';
  sent: bigint;
  received: bigint;
  claims: Claim[];
}

/** Changes the makers' entries, and leaves the taker's to the caller. */
export function convertByBook(draft: Draft, order: Order): Conversion {
  const { most, rounding, claimed = 0 } = order;
  const done = { sent: 0n, received: 0n, claims: [] as Claim[] };
  const left = (): Capacity => ({ send: most.send - done.sent, receive: most.receive - done.received });
  const isFilled = (): boolean => left().send === 0n || left().receive === 0n;
  if (isFilled()) return { ...done, end: 'filled' };
  for (const offer of bookOf(draft, order.receives, order.sends)) {
    if (order.accepts?.(offer) === false) break;
    if (offer.owner === order.taker) return { ...done, end: 'crossSelf' };
    if (claimed + done.claims.length >= MAX_CLAIMS) return { ...done, end: 'tooMuchWork' };
    const { stays, ...claim } = cross(draft, offer, left(), rounding);
    done.claims.push(claim);
    done.sent += claim.bought;
    done.received += claim.sold;
    if (stays || isFilled()) return { ...done, end: 'filled' };
  }
  return { ...done, end: 'tooFewOffers' };
}

/** One step of a path goes wholly to the pool, unless the book has a better price for all of it. */
function convert(draft: Draft, order: Order): Conversion {
  const pool = poolOf(draft, order.sends, order.receives);
  const pooled = pool && tradeWithPool(pool, order.sends, order.most, order.rounding);
  const fork = draft.fork();
  const booked = convertByBook(fork, order);
  if (
    !pooled ||
    (booked.end === 'filled' && pooled.claim.bought * booked.received > pooled.claim.sold * booked.sent)
  ) {
    draft.merge(fork);
    return booked;
  }
  draft.put(pooled.after);
  return { end: 'filled', sent: pooled.claim.bought, received: pooled.claim.sold, claims: [pooled.claim] };
}

/** `assets` runs from what is sent to what arrives. `amount` is the end that `rounding` fixes. */
export function convertAlong(
  draft: Draft,
  taker: string | undefined,
  assets: string[],
  amount: bigint,
  rounding: 'strictReceive' | 'strictSend',
): Conversion {
  const forwards = rounding === 'strictSend';
  const hops = assets.slice(1).map((receives, index) => ({ sends: assets[index] as string, receives }));
  let [carried, claims]: [bigint, Claim[]] = [amount, []];
  for (const hop of forwards ? hops : hops.reverse()) {
    if (hop.sends === hop.receives) continue;
    const most = { ...UNLIMITED, [forwards ? 'send' : 'receive']: carried };
    const step = convert(draft, { ...hop, taker, most, rounding, claimed: claims.length });
    if (step.end !== 'filled') return step;
    if ((forwards ? step.sent : step.received) !== carried) return { ...step, end: 'tooFewOffers' };
    carried = forwards ? step.received : step.sent;
    claims = forwards ? [...claims, ...step.claims] : [...step.claims, ...claims];
  }
  return { end: 'filled', sent: forwards ? amount : carried, received: forwards ? carried : amount, claims };
}
