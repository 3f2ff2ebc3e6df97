import { Transaction } from '@stellar/stellar-sdk/base';
import { attachSignature } from '../kinds/xdr/signatures.ts';
import { verifySignature } from '../core/verify.ts';
import { type Signer, SignerRefusal } from './signer.ts';

/** Shows an envelope to the wallet's owner, and resolves to the envelope that the wallet gives back. */
export type AskWallet = (envelopeXdr: string) => Promise<string>;

/** A key in a person's own wallet. Nothing of the wallet's answer is kept but one verified signature. */
export class UserWalletSigner implements Signer {
  readonly #accountId: string;
  readonly #passphrase: string;
  readonly #ask: AskWallet;

  constructor(accountId: string, networkPassphrase: string, ask: AskWallet) {
    this.#accountId = accountId;
    this.#passphrase = networkPassphrase;
    this.#ask = ask;
  }

  getAccountId(): string {
    return this.#accountId;
  }

  getNetworkPassphrase(): string {
    return this.#passphrase;
  }

  async sign(transaction: Transaction): Promise<Transaction> {
    const hash = Buffer.from(transaction.hash());
    const answer = this.#decode(await this.#ask(transaction.toXdr()));
    if (!hash.equals(answer.hash())) {
      throw new SignerRefusal(
        'envelope_mismatch',
        'The wallet signed another transaction than the one that was simulated.',
      );
    }
    const signature = answer.signatures
      .map((decorated) => decorated.signature.toBytes())
      .find((bytes) => verifySignature(this.#accountId, hash, bytes));
    if (!signature)
      throw new SignerRefusal(
        'invalid_signature',
        'It is not signed by the agent’s account, for this network.',
      );
    attachSignature(transaction, this.#accountId, signature);
    return transaction;
  }

  #decode(envelopeXdr: string): Transaction {
    try {
      return new Transaction(envelopeXdr, this.#passphrase);
    } catch {
      throw new SignerRefusal('envelope_malformed', 'It is not a transaction envelope.');
    }
  }
}
