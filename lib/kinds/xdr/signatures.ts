import { type FeeBumpTransaction, Keypair, type Transaction, xdr } from '@stellar/stellar-sdk/base';

/** Does not verify. */
export function attachSignature(
  transaction: Transaction | FeeBumpTransaction,
  accountId: string,
  signature: Uint8Array,
): void {
  const hint = Keypair.fromPublicKey(accountId).signatureHint();
  transaction.addDecoratedSignature(new xdr.DecoratedSignature({ hint, signature }));
}
