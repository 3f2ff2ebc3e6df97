import { xdr } from '@stellar/stellar-sdk/base';
import { claimXdr } from '../market/claims.ts';
import { type Conversion, convertAlong } from '../market/convert.ts';
import { accountIdOf, assetName, baseAddressOf, issuerOf } from '../names.ts';
import type { View } from '../state.ts';
import { credit, debit } from './payments.ts';
import type { Rules } from './rules.ts';

type Op = xdr.PathPaymentStrictReceiveOp | xdr.PathPaymentStrictSendOp;

const STOPS = { tooFewOffers: 'TooFewOffers', crossSelf: 'OfferCrossSelf' } as const;

function routeOf(op: Op): {
  destination: string;
  assets: string[];
  sends: string;
  receives: string;
  isUnreachable(view: View): boolean;
  outcome(done: Pick<Conversion, 'claims' | 'received'>): {
    offers: xdr.ClaimAtom[];
    last: xdr.SimplePaymentResult;
  };
} {
  const destination = baseAddressOf(op.destination);
  const assets = [op.sendAsset, ...op.path, op.destAsset].map((asset) => assetName(asset) ?? '');
  const [sends = '', receives = ''] = [assets[0], assets.at(-1)];
  // An asset can be handed back to an issuer that is gone.
  const burns = assets.length === 2 && sends === receives && issuerOf(receives) === destination;
  return {
    destination,
    assets,
    sends,
    receives,
    isUnreachable: (view) => !burns && !view.account(destination),
    outcome: ({ claims, received: amount }) => ({
      offers: claims.map(claimXdr),
      last: new xdr.SimplePaymentResult({
        destination: accountIdOf(destination),
        asset: op.destAsset,
        amount,
      }),
    }),
  };
}

export function strictReceive(
  op: xdr.PathPaymentStrictReceiveOp,
  from: string,
): Rules<xdr.PathPaymentStrictReceiveResult> {
  const Result = xdr.PathPaymentStrictReceiveResult;
  const route = routeOf(op);
  const { destination, assets } = route;
  const succeed = (done: Parameters<typeof route.outcome>[0]): xdr.PathPaymentStrictReceiveResult =>
    Result.pathPaymentStrictReceiveSuccess(
      new xdr.PathPaymentStrictReceiveResultSuccess(route.outcome(done)),
    );
  const malformed = op.destAmount <= 0n || op.sendMax <= 0n || assets.includes('');
  return {
    threshold: 'medium',
    counterparty: destination,
    success: succeed({ claims: [], received: 0n }),
    invalid: malformed ? Result.pathPaymentStrictReceiveMalformed() : undefined,
    apply(draft) {
      if (route.isUnreachable(draft)) return Result.pathPaymentStrictReceiveNoDestination();
      const unpaid = credit(draft, destination, route.receives, op.destAmount);
      if (unpaid) return Result[`pathPaymentStrictReceive${unpaid}`]();
      const done = convertAlong(draft, from, assets, op.destAmount, 'strictReceive');
      if (done.end === 'tooMuchWork') return 'opExceededWorkLimit';
      if (done.end !== 'filled') return Result[`pathPaymentStrictReceive${STOPS[done.end]}`]();
      const fault = done.sent > op.sendMax ? 'OverSendmax' : debit(draft, from, route.sends, done.sent);
      return fault ? Result[`pathPaymentStrictReceive${fault}`]() : succeed(done);
    },
  };
}

export function strictSend(
  op: xdr.PathPaymentStrictSendOp,
  from: string,
): Rules<xdr.PathPaymentStrictSendResult> {
  const Result = xdr.PathPaymentStrictSendResult;
  const route = routeOf(op);
  const { destination, assets } = route;
  const succeed = (done: Parameters<typeof route.outcome>[0]): xdr.PathPaymentStrictSendResult =>
    Result.pathPaymentStrictSendSuccess(new xdr.PathPaymentStrictSendResultSuccess(route.outcome(done)));
  const malformed = op.sendAmount <= 0n || op.destMin <= 0n || assets.includes('');
  return {
    threshold: 'medium',
    counterparty: destination,
    success: succeed({ claims: [], received: 0n }),
    invalid: malformed ? Result.pathPaymentStrictSendMalformed() : undefined,
    apply(draft) {
      if (route.isUnreachable(draft)) return Result.pathPaymentStrictSendNoDestination();
      const unsent = debit(draft, from, route.sends, op.sendAmount);
      if (unsent) return Result[`pathPaymentStrictSend${unsent}`]();
      const done = convertAlong(draft, from, assets, op.sendAmount, 'strictSend');
      if (done.end === 'tooMuchWork') return 'opExceededWorkLimit';
      if (done.end !== 'filled') return Result[`pathPaymentStrictSend${STOPS[done.end]}`]();
      const fault =
        done.received < op.destMin
          ? 'UnderDestmin'
          : credit(draft, destination, route.receives, done.received);
      return fault ? Result[`pathPaymentStrictSend${fault}`]() : succeed(done);
    },
  };
}
