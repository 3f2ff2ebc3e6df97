import { xdr } from '@stellar/stellar-sdk/base';
import type { Account } from '../entries.ts';
import { baseAddressOf } from '../names.ts';
import { lifetimeResult } from '../soroban/lifetimes.ts';
import type { Draft } from '../state.ts';
import { buyOffer, sellOffer } from './offers.ts';
import { strictReceive, strictSend } from './path-payments.ts';
import { accountMerge, createAccount, payment } from './payments.ts';
import type { Refusal, Rules } from './rules.ts';
import { bumpSequence, manageData, setOptions } from './settings.ts';
import { beginSponsoring, endSponsoring, revokeSponsorship } from './sponsorship.ts';
import { changeTrust, clawback, setTrustLineFlags } from './trust.ts';

export interface Operation extends Omit<Rules<xdr.OperationResult>, 'apply'> {
  source: string;
  apply(draft: Draft, source: Account): xdr.OperationResult;
}

const Result = xdr.OperationResult;
const Inner = xdr.OperationResultTr;

export const succeeded = (result: xdr.OperationResult): boolean =>
  result.type === 'opInner' && result.tr.value.type.endsWith('Success');

export function readOperation({ body, sourceAccount }: xdr.Operation, transactionSource: string): Operation {
  const source = sourceAccount ? baseAddressOf(sourceAccount) : transactionSource;

  function bind<Own>(rules: Rules<Own>, wrap: (result: Own) => xdr.OperationResultTr): Operation {
    return {
      ...rules,
      source,
      success: Result.opInner(wrap(rules.success)),
      invalid: rules.invalid ? Result.opInner(wrap(rules.invalid)) : undefined,
      apply(draft, account) {
        const result = rules.apply(draft, account);
        return result === 'opTooManySubentries' || result === 'opExceededWorkLimit'
          ? Result[result as Refusal]()
          : Result.opInner(wrap(result));
      },
    };
  }

  switch (body.type) {
    case 'payment':
      return bind(payment(body.value), (result) => Inner.payment(result));
    case 'createAccount':
      return bind(createAccount(body.value, source), (result) => Inner.createAccount(result));
    case 'accountMerge':
      return bind(accountMerge(body.value, source), (result) => Inner.accountMerge(result));
    case 'setOptions':
      return bind(setOptions(body.value, source), (result) => Inner.setOptions(result));
    case 'manageData':
      return bind(manageData(body.value), (result) => Inner.manageData(result));
    case 'bumpSequence':
      return bind(bumpSequence(body.value), (result) => Inner.bumpSequence(result));
    case 'setTrustLineFlags':
      return bind(setTrustLineFlags(body.value, source), (result) => Inner.setTrustLineFlags(result));
    case 'clawback':
      return bind(clawback(body.value, source), (result) => Inner.clawback(result));
    case 'pathPaymentStrictReceive':
      return bind(strictReceive(body.value, source), (result) => Inner.pathPaymentStrictReceive(result));
    case 'pathPaymentStrictSend':
      return bind(strictSend(body.value, source), (result) => Inner.pathPaymentStrictSend(result));
    case 'manageSellOffer':
      return bind(sellOffer(body.value, source), (result) => Inner.manageSellOffer(result));
    case 'createPassiveSellOffer':
      return bind(sellOffer(body.value, source), (result) => Inner.createPassiveSellOffer(result));
    case 'manageBuyOffer':
      return bind(buyOffer(body.value, source), (result) => Inner.manageBuyOffer(result));
    case 'beginSponsoringFutureReserves':
      return bind(beginSponsoring(body.value, source), (result) =>
        Inner.beginSponsoringFutureReserves(result),
      );
    case 'endSponsoringFutureReserves':
      return bind(endSponsoring(source), (result) => Inner.endSponsoringFutureReserves(result));
    case 'revokeSponsorship':
      return bind(revokeSponsorship(body.value, source), (result) => Inner.revokeSponsorship(result));
    case 'invokeHostFunction': {
      const own = xdr.InvokeHostFunctionResult.invokeHostFunctionSuccess(new xdr.Hash(new Uint8Array(32)));
      const success = Result.opInner(Inner.invokeHostFunction(own));
      // Only the host can apply it.
      return {
        source,
        threshold: 'medium',
        success,
        invalid: undefined,
        apply: () => Result.opNotSupported(),
      };
    }
    case 'extendFootprintTtl':
    case 'restoreFootprint': {
      const success = Result.opInner(lifetimeResult(body, 'Success'));
      return { source, threshold: 'low', success, invalid: undefined, apply: () => Result.opNotSupported() };
    }
    case 'changeTrust':
      if (body.value.line.type === 'assetTypePoolShare') break;
      return bind(changeTrust(body.value, source), (result) => Inner.changeTrust(result));
    default:
      break;
  }
  const refusal = Result.opNotSupported();
  return { source, threshold: 'low', success: refusal, invalid: refusal, apply: () => refusal };
}
