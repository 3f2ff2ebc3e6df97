import {
  type FeeBumpTransaction,
  Operation,
  type Transaction,
  TransactionBuilder,
  type xdr,
} from '@stellar/stellar-sdk/base';
import type { Sandwich } from '../partner.ts';
import type { Plan } from '../plan.ts';
import { changeOfKeys } from './change-of-keys.ts';
import { fixedOperation } from './operations.ts';

/** Gate 4 builds these bytes, and the signer takes no others. */
export function sandwichOperations({ sponsor, account, creates }: Sandwich, plan: Plan): xdr.Operation[] {
  return [
    Operation.beginSponsoringFutureReserves({ source: sponsor, sponsoredId: account }),
    ...(creates
      ? [Operation.createAccount({ source: sponsor, destination: account, startingBalance: '0' })]
      : []),
    ...plan.operations.flatMap((each) => {
      if (each.type === 'trust') return fixedOperation(each, account);
      if (each.type === 'change_keys') return changeOfKeys(account, each);
      throw new TypeError('Only trustlines and keys are sponsored.');
    }),
    Operation.endSponsoringFutureReserves({ source: account }),
  ];
}

/** The bid for each operation, rounded up. */
function rateOf(inner: Transaction): bigint {
  const envelope = inner.toEnvelope();
  const ext = envelope.type === 'envelopeTypeTx' ? envelope.v1.tx.ext : undefined;
  const count = BigInt(inner.operations.length);
  return (
    (BigInt(inner.fee) - (ext?.type === 'sorobanData' ? ext.value.resourceFee : 0n) + count - 1n) / count
  );
}

/** A fee bump counts as one more operation. */
export const bumpedFee = (inner: Transaction): bigint => BigInt(inner.fee) + rateOf(inner);

/** At the envelope's own rate, so it follows from the signed envelope alone. */
export const feeBump = (inner: Transaction, payer: string): FeeBumpTransaction =>
  TransactionBuilder.buildFeeBumpTransaction(payer, String(rateOf(inner)), inner, inner.networkPassphrase);
