import { Account, BASE_FEE, Operation, TransactionBuilder, type xdr } from '@stellar/stellar-sdk/base';
import type { Call } from '../../kinds/calls.ts';
import { toHostFunction } from '../../kinds/xdr/values.ts';

/** An envelope that only carries an operation, to a simulation or to a seller. It is never signed. */
export function unsigned(
  operation: xdr.Operation,
  source: string,
  sorobanData?: xdr.SorobanTransactionData,
): string {
  // An envelope's bytes do not name the network.
  return new TransactionBuilder(new Account(source, '0'), {
    fee: BASE_FEE,
    networkPassphrase: 'none',
    sorobanData,
  })
    .addOperation(operation)
    .setTimeout(0)
    .build()
    .toXdr();
}

export const unsignedCall = (
  call: Call,
  source: string,
  auth: xdr.SorobanAuthorizationEntry[],
  sorobanData?: xdr.SorobanTransactionData,
): string =>
  unsigned(Operation.invokeHostFunction({ func: toHostFunction(call), auth }), source, sorobanData);
