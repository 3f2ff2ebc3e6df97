import { createRequire } from 'node:module';
import { type Keypair, Transaction } from '@stellar/stellar-sdk/base';
import { createEd25519Signer, getHorizonClient } from '@x402/stellar';
import { ExactStellarScheme } from '@x402/stellar/exact/facilitator';

/** The reference facilitator knows only the public networks, so it is told that any ledger is this one. */
export const TESTNET = 'stellar:testnet';

/** It asks a public Horizon, which no option changes, how long a ledger takes. Refused, it assumes 5 seconds. */
function keepOffPublicHorizon(): void {
  const itsOwn = createRequire(createRequire(import.meta.url).resolve('@x402/stellar'));
  const refuse = (): never => {
    throw new Error('This seller reaches no public host.');
  };
  itsOwn('@stellar/stellar-sdk').Horizon.Server.prototype.ledgers = refuse;
  if (getHorizonClient(TESTNET).ledgers !== refuse)
    throw new Error('The facilitator would reach a public host.');
}

/** x402's reference facilitator, on the ledger at `ledgerUrl`, paying fees from `keypair`. */
export function facilitatorFor(ledgerUrl: string, passphrase: string, keypair: Keypair): ExactStellarScheme {
  keepOffPublicHorizon();
  const signer = createEd25519Signer(keypair.secret(), TESTNET);
  async function signTransaction(envelopeXdr: string): Promise<{ signedTxXdr: string }> {
    const transaction = new Transaction(envelopeXdr, passphrase);
    transaction.sign(keypair);
    return { signedTxXdr: transaction.toXdr() };
  }
  return new ExactStellarScheme([{ ...signer, signTransaction }], { rpcConfig: { url: `${ledgerUrl}/rpc` } });
}
