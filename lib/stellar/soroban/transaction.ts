import { Account, BASE_FEE, Operation, TransactionBuilder, type xdr } from '@stellar/stellar-sdk/base';
import type { Call } from '../../kinds/calls.ts';
import { toHostFunction } from '../../kinds/xdr/values.ts';

/** An envelope that only carries a call, to a simulation or to an x402 facilitator. It is never signed. */
export function unsignedCall(
  call: Call,
  source: string,
  auth: xdr.SorobanAuthorizationEntry[],
  sorobanData?: xdr.SorobanTransactionData,
): string {
  // An envelope's bytes do not name the network.
  return new TransactionBuilder(new Account(source, '0'), {
    fee: BASE_FEE,
    networkPassphrase: 'none',
    sorobanData,
  })
    .addOperation(Operation.invokeHostFunction({ func: toHostFunction(call), auth }))
    .setTimeout(0)
    .build()
    .toXdr();
}
