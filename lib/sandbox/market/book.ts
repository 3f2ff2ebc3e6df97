import { INT64_MAX, receivable, spendable, TRUST_FLAG, XLM } from '../entries.ts';
import type { Offer, Price } from '../entries.ts';
import { issuerOf } from '../names.ts';
import { removeSubentry } from '../operations/reserves.ts';
import type { Draft, View } from '../state.ts';
import { type Capacity, fill, least, roughFill, type Rounding, UNLIMITED } from './rounding.ts';

/** One trade, as its maker sees it. The maker is an offer's owner or, with no `offerId`, a pool's id. */
export interface Claim {
  maker: string;
  offerId?: bigint;
  sells: string;
  sold: bigint;
  buys: string;
  bought: bigint;
}

function room(view: View, owner: string, asset: string, measure: typeof spendable): bigint {
  if (owner === issuerOf(asset)) return INT64_MAX;
  const holder = view.holder(owner, asset);
  const mayTrade =
    asset === XLM || (holder?.flags ?? 0) & (TRUST_FLAG.authorized | TRUST_FLAG.maintainLiabilities);
  return holder && mayTrade && measure(holder) > 0n ? measure(holder) : 0n;
}

type Side = Pick<Offer, 'owner' | 'sells' | 'buys'>;

export const capacityOf = (view: View, { owner, sells, buys }: Side): Capacity => ({
  send: room(view, owner, sells, spendable),
  receive: room(view, owner, buys, receivable),
});

function add(
  draft: Draft,
  owner: string,
  asset: string,
  field: 'balance' | 'buying' | 'selling',
  by: bigint,
): void {
  const holder = draft.holder(owner, asset);
  if (holder && by !== 0n) draft.put({ ...holder, [field]: holder[field] + by });
}

export function swap(draft: Draft, { owner, sells, buys }: Side, sold: bigint, bought: bigint): void {
  add(draft, owner, buys, 'balance', bought);
  add(draft, owner, sells, 'balance', -sold);
}

/** An offer ties up what it would sell, and room for what it would buy. A `sign` of -1 frees them. */
export function addLiabilities(draft: Draft, offer: Offer, sign: 1n | -1n): void {
  const { sold, bought } = roughFill(offer.price, { ...UNLIMITED, send: offer.amount }, UNLIMITED);
  add(draft, offer.owner, offer.buys, 'buying', sign * bought);
  add(draft, offer.owner, offer.sells, 'selling', sign * sold);
}

export function removeOffer(draft: Draft, offer: Offer): void {
  addLiabilities(draft, offer, -1n);
  removeSubentry(draft, offer);
}

/** Below zero if `a` is the lower. */
export const comparePrices = (a: Price, b: Price): number =>
  Number(BigInt(a.n) * BigInt(b.d) - BigInt(b.n) * BigInt(a.d));

/** The cheapest first, and at one price the oldest. */
export const bookOf = (view: View, sells: string, buys: string): Offer[] =>
  view
    .offers()
    .filter((offer) => offer.sells === sells && offer.buys === buys)
    .sort((a, b) => comparePrices(a.price, b.price) || Number(a.offerId - b.offerId));

export function cross(
  draft: Draft,
  offer: Offer,
  taker: Capacity,
  rounding: Rounding,
): Claim & { stays: boolean } {
  const { owner: maker, offerId, sells, buys, price } = offer;
  const upTo = (amount: bigint): Capacity => {
    const { send, receive } = capacityOf(draft, offer);
    return { send: fill(price, { send: least(amount, send), receive }, UNLIMITED).sold, receive };
  };
  addLiabilities(draft, offer, -1n);
  const available = upTo(offer.amount);
  const { sold, bought, stays } = fill(price, available, taker, rounding);
  swap(draft, offer, sold, bought);
  const rest = { ...offer, amount: stays ? upTo(available.send - sold).send : 0n };
  if (rest.amount === 0n) removeSubentry(draft, offer);
  else {
    draft.put(rest);
    addLiabilities(draft, rest, 1n);
  }
  return { maker, offerId, sells, sold, buys, bought, stays };
}
