import { createPrivateKey, type KeyObject, sign } from 'node:crypto';
import { Keypair, type Transaction } from '@stellar/stellar-sdk/base';
import { PASSPHRASES } from '../core/networks.ts';
import { attachSignature } from '../kinds/xdr/signatures.ts';
import type { KeySigner } from './signer.ts';

const base64url = (bytes: Uint8Array): string => Buffer.from(bytes).toString('base64url');

/** A key in this process's memory, which is good enough only for money that is worth nothing. */
export class TestnetLocalSigner implements KeySigner {
  readonly #key: KeyObject;
  readonly #accountId: string;
  readonly #passphrase: string;

  constructor(secretKey: string, networkPassphrase: string) {
    if (networkPassphrase === PASSPHRASES.pubnet) {
      throw new Error(
        'TestnetLocalSigner refuses the public network. Deploy to AWS, where keys stay in KMS.',
      );
    }
    const keypair = Keypair.fromSecret(secretKey);
    const jwk = { d: base64url(keypair.rawSecretKey()), x: base64url(keypair.rawPublicKey()) };
    this.#key = createPrivateKey({ format: 'jwk', key: { kty: 'OKP', crv: 'Ed25519', ...jwk } });
    this.#accountId = keypair.publicKey();
    this.#passphrase = networkPassphrase;
  }

  getAccountId(): string {
    return this.#accountId;
  }

  getNetworkPassphrase(): string {
    return this.#passphrase;
  }

  async signHash(hash: Uint8Array): Promise<Uint8Array> {
    return sign(null, hash, this.#key);
  }

  async sign(transaction: Transaction): Promise<Transaction> {
    if (transaction.networkPassphrase !== this.#passphrase)
      throw new Error('The transaction is for another network.');
    attachSignature(transaction, this.#accountId, await this.signHash(transaction.hash()));
    return transaction;
  }
}
