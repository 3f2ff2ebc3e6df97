import { createRequire } from 'node:module';
import { StrKey, type Transaction } from '@stellar/stellar-sdk/base';
import { attachSignature } from '../kinds/xdr/signatures.ts';
import { verifySignature } from '../core/verify.ts';
import { isSignedBy } from './approval-signature.ts';
import { type Signer, SignerRefusal } from './signer.ts';

/** One of Ledger's transports, open. */
export interface DeviceTransport {
  close(): Promise<void>;
}

// Written out, so that the project compiles without the optional packages.
interface StellarApp {
  getPublicKey(path: string): Promise<{ rawPublicKey: Buffer }>;
  signTransaction(path: string, signatureBase: Buffer): Promise<{ signature: Buffer }>;
  signMessage(path: string, message: Buffer): Promise<{ signature: Buffer }>;
}

/** By `require`: Node cannot import Ledger's ES builds, whose own imports lack file extensions. */
function load<Default>(name: string): Default {
  try {
    return (createRequire(import.meta.url)(name) as { default: Default }).default;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'MODULE_NOT_FOUND') throw error;
    throw new SignerRefusal(
      'not_installed',
      `A Ledger device needs one more package. In Purser’s folder, run: npm install --no-save ${name}`,
    );
  }
}

export const openUsbTransport = async (): Promise<DeviceTransport> =>
  load<{ create(): Promise<DeviceTransport> }>('@ledgerhq/hw-transport-node-hid-noevents').create();

function explain(error: unknown): never {
  if (!(error instanceof Error)) throw error;
  if (error.name === 'StellarUserRefusedError')
    throw new SignerRefusal('declined', 'It was declined on the device.');
  throw new Error(`Unlock the Ledger device and open its Stellar app. It said: ${error.message}`);
}

const wrongSignature = (): SignerRefusal =>
  new SignerRefusal('bad_signature', 'The device’s signature is not its key’s, over what it was given.');

/** A key on a Ledger device, which shows its holder all that it signs: it is never given a bare hash. */
export class HardwareSigner implements Signer {
  readonly #app: StellarApp;
  readonly #path: string;
  readonly #accountId: string;
  readonly #passphrase: string;

  private constructor(app: StellarApp, path: string, accountId: string, networkPassphrase: string) {
    this.#app = app;
    this.#path = path;
    this.#accountId = accountId;
    this.#passphrase = networkPassphrase;
  }

  /** `account` is the last part of SEP-5's path, 0 for the device's first account. */
  static async open(
    transport: DeviceTransport,
    networkPassphrase: string,
    account = 0,
  ): Promise<HardwareSigner> {
    const app = new (load<new (transport: DeviceTransport) => StellarApp>('@ledgerhq/hw-app-str'))(transport);
    const path = `44'/148'/${account}'`;
    const { rawPublicKey } = await app.getPublicKey(path).catch(explain);
    return new HardwareSigner(app, path, StrKey.encodeEd25519PublicKey(rawPublicKey), networkPassphrase);
  }

  getAccountId(): string {
    return this.#accountId;
  }

  getNetworkPassphrase(): string {
    return this.#passphrase;
  }

  async sign(transaction: Transaction): Promise<Transaction> {
    if (transaction.networkPassphrase !== this.#passphrase)
      throw new SignerRefusal('wrong_network', 'The transaction is for another network.');
    const { signature } = await this.#app
      .signTransaction(this.#path, Buffer.from(transaction.signatureBase()))
      .catch(explain);
    if (!verifySignature(this.#accountId, transaction.hash(), signature)) throw wrongSignature();
    attachSignature(transaction, this.#accountId, signature);
    return transaction;
  }

  /** SEP-53, in base64. */
  async signMessage(message: string): Promise<string> {
    const signed = await this.#app.signMessage(this.#path, Buffer.from(message)).catch(explain);
    const signature = signed.signature.toString('base64');
    if (!isSignedBy(message, { type: 'stellar', publicKey: this.#accountId, signature }))
      throw wrongSignature();
    return signature;
  }
}
