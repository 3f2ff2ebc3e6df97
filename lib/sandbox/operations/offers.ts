import { xdr } from '@stellar/stellar-sdk/base';
import { offerKey, TRUST_FLAG, XLM } from '../entries.ts';
import type { Offer, Price } from '../entries.ts';
import { offerXdr } from '../entry-xdr.ts';
import { addLiabilities, capacityOf, comparePrices, swap } from '../market/book.ts';
import { claimXdr } from '../market/claims.ts';
import { convertByBook } from '../market/convert.ts';
import { type Capacity, fill, least, roughFill, UNLIMITED } from '../market/rounding.ts';
import { assetName, issuerOf } from '../names.ts';
import type { Draft } from '../state.ts';
import { addSubentry, dropSubentry } from './reserves.ts';
import type { Refusal, Rules } from './rules.ts';

type Fault =
  | 'Malformed'
  | `${'Sell' | 'Buy'}${'NoTrust' | 'NotAuthorized'}`
  | 'LineFull'
  | 'Underfunded'
  | 'CrossSelf'
  | 'NotFound'
  | 'LowReserve';

/** Any of the three operations, as an offer to sell. One side of `most` is its amount. */
type Terms = Pick<Offer, 'owner' | 'offerId' | 'sells' | 'buys' | 'price' | 'passive'> & { most: Capacity };

const inverse = ({ n, d }: Price): Price => ({ n: d, d: n });

const outcome = (
  offersClaimed: xdr.ClaimAtom[],
  offer: xdr.ManageOfferSuccessResultOffer,
): xdr.ManageOfferSuccessResult => new xdr.ManageOfferSuccessResult({ offersClaimed, offer });

const Left = xdr.ManageOfferSuccessResultOffer;

function checkLine(draft: Draft, owner: string, asset: string, side: 'Sell' | 'Buy'): Fault | undefined {
  if (asset === XLM || issuerOf(asset) === owner) return undefined;
  const line = draft.trustline(owner, asset);
  if (!line) return `${side}NoTrust`;
  if (side === 'Sell' && line.balance === 0n) return 'Underfunded';
  return line.flags & TRUST_FLAG.authorized ? undefined : `${side}NotAuthorized`;
}

/** Takes what the book has at the offer's price or better, and says how much is left to sell. */
function trade(
  draft: Draft,
  terms: Terms,
  passive: boolean,
): { claims: xdr.ClaimAtom[]; amount: bigint } | Fault | Refusal {
  const { owner, sells, buys, price, most } = terms;
  const within = (sent: bigint, received: bigint): Capacity => {
    const { send, receive } = capacityOf(draft, terms);
    const less = (limit: bigint, used: bigint): bigint => (limit === UNLIMITED.send ? limit : limit - used);
    return {
      send: least(send, less(most.send, sent)),
      receive: least(receive, less(most.receive, received)),
    };
  };
  const [room, needed] = [capacityOf(draft, terms), roughFill(price, most, UNLIMITED)];
  if (room.receive < needed.bought) return 'LineFull';
  if (room.send < needed.sold) return 'Underfunded';
  if (room.receive === 0n) return 'LineFull';
  const { end, sent, received, claims } = convertByBook(draft, {
    taker: owner,
    sends: sells,
    receives: buys,
    most: within(0n, 0n),
    rounding: 'offer',
    accepts: (other) => comparePrices(other.price, inverse(price)) < (passive ? 0 : 1),
  });
  if (end === 'crossSelf') return 'CrossSelf';
  if (end === 'tooMuchWork') return 'opExceededWorkLimit';
  swap(draft, terms, sent, received);
  const amount = end === 'filled' ? 0n : fill(price, within(sent, received), UNLIMITED).sold;
  return { claims: claims.map(claimXdr), amount };
}

function place(draft: Draft, terms: Terms): xdr.ManageOfferSuccessResult | Fault | Refusal {
  const { most, ...fields } = terms;
  const { owner, offerId } = fields;
  const deletes = most.send === 0n || most.receive === 0n;
  const fault =
    !deletes && (checkLine(draft, owner, terms.sells, 'Sell') ?? checkLine(draft, owner, terms.buys, 'Buy'));
  if (fault) return fault;

  const old = draft.get(offerKey(owner, offerId)) as Offer | undefined;
  if (offerId !== 0n && !old) return 'NotFound';
  if (old) {
    addLiabilities(draft, old, -1n);
    draft.remove(old);
  }
  const reserve = old ? { sponsor: old.sponsor } : addSubentry(draft, owner, 'LowReserve' as const);
  if ('refusal' in reserve) return reserve.refusal;

  const { passive } = old ?? terms;
  const traded = deletes ? { claims: [], amount: 0n } : trade(draft, terms, passive);
  if (typeof traded === 'string') return traded;
  const { claims, amount } = traded;
  if (amount === 0n) {
    dropSubentry(draft, owner, reserve.sponsor);
    return outcome(claims, Left.manageOfferDeleted());
  }
  const id = offerId || draft.lastOfferId + 1n;
  const offer: Offer = { kind: 'offer', ...fields, ...reserve, offerId: id, passive, amount, modified: 0 };
  draft.put(offer);
  addLiabilities(draft, offer, 1n);
  return outcome(claims, Left[old ? 'manageOfferUpdated' : 'manageOfferCreated'](offerXdr(offer)));
}

function offerRules<Result>(
  terms: Terms,
  succeed: (value: xdr.ManageOfferSuccessResult) => Result,
  fail: (fault: Fault) => Result,
): Rules<Result> {
  const { sells, buys, price, offerId, most } = terms;
  const amount = least(most.send, most.receive);
  const badAssets = !sells || !buys || sells === buys;
  const badNumbers =
    amount < 0n || price.n <= 0 || price.d <= 0 || offerId < 0n || (offerId === 0n && amount === 0n);
  return {
    threshold: 'medium',
    success: succeed(outcome([], Left.manageOfferDeleted())),
    invalid: badAssets || badNumbers ? fail('Malformed') : undefined,
    apply(draft) {
      const placed = place(draft, terms);
      if (typeof placed !== 'string') return succeed(placed);
      return placed === 'opTooManySubentries' || placed === 'opExceededWorkLimit' ? placed : fail(placed);
    },
  };
}

const sidesOf = (op: { selling: xdr.Asset; buying: xdr.Asset }): Pick<Terms, 'sells' | 'buys'> => ({
  sells: assetName(op.selling) ?? '',
  buys: assetName(op.buying) ?? '',
});

export function sellOffer(
  op: xdr.ManageSellOfferOp | xdr.CreatePassiveSellOfferOp,
  owner: string,
): Rules<xdr.ManageSellOfferResult> {
  const Result = xdr.ManageSellOfferResult;
  const [offerId, passive] = 'offerId' in op ? [op.offerId, false] : [0n, true];
  const price = { n: op.price.n, d: op.price.d };
  return offerRules<xdr.ManageSellOfferResult>(
    { owner, ...sidesOf(op), offerId, passive, price, most: { ...UNLIMITED, send: op.amount } },
    (value) => Result.manageSellOfferSuccess(value),
    (fault) => Result[`manageSellOffer${fault}`](),
  );
}

export function buyOffer(op: xdr.ManageBuyOfferOp, owner: string): Rules<xdr.ManageBuyOfferResult> {
  const Result = xdr.ManageBuyOfferResult;
  const most = { ...UNLIMITED, receive: op.buyAmount };
  return offerRules<xdr.ManageBuyOfferResult>(
    { owner, ...sidesOf(op), offerId: op.offerId, passive: false, price: inverse(op.price), most },
    (value) => Result.manageBuyOfferSuccess(value),
    (fault) => Result[`manageBuyOffer${fault}`](),
  );
}
