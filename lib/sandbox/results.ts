import { xdr } from '@stellar/stellar-sdk/base';
import type { Envelope } from './envelope.ts';

export type Verdict = xdr.InnerTransactionResultResult;
export const Verdict = xdr.InnerTransactionResultResult;

/** A result that judges the envelope as a whole. */
export function plainResult(verdict: Verdict, feeCharged: bigint): xdr.TransactionResult {
  const result = xdr.TransactionResultResult.fromXdr(verdict.toXdr());
  return new xdr.TransactionResult({ feeCharged, result, ext: xdr.TransactionResultExt.v0() });
}

/** The result for a verdict on the inner transaction, wrapped if the envelope is a fee bump. */
export function resultOf(envelope: Envelope, verdict: Verdict, feeCharged: bigint): xdr.TransactionResult {
  if (!envelope.bump) return plainResult(verdict, feeCharged);
  const pair = new xdr.InnerTransactionResultPair({
    transactionHash: new xdr.Hash(envelope.inner.hash),
    result: new xdr.InnerTransactionResult({
      feeCharged: 0n,
      result: verdict,
      ext: xdr.InnerTransactionResultExt.v0(),
    }),
  });
  const result =
    verdict.type === 'txSuccess'
      ? xdr.TransactionResultResult.txFeeBumpInnerSuccess(pair)
      : xdr.TransactionResultResult.txFeeBumpInnerFailed(pair);
  return new xdr.TransactionResult({ feeCharged, result, ext: xdr.TransactionResultExt.v0() });
}

/** Each operation's result, for a transaction that succeeded. */
export function operationResults(resultXdr: string): xdr.OperationResult[] {
  const { result } = xdr.TransactionResult.fromXdr(resultXdr, 'base64');
  const verdict = result.type === 'txFeeBumpInnerSuccess' ? result.value.result.result : result;
  return verdict.type === 'txSuccess' ? verdict.value : [];
}
