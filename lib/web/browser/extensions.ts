import * as freighter from '@stellar/freighter-api';

interface Signing {
  address: string;
  networkPassphrase: string;
}

/** A wallet that is a browser extension. What it signs comes back in base64. */
export interface Extension {
  name: string;
  isInstalled(): Promise<boolean>;
  address(): Promise<string>;
  signTransaction(xdr: string, as: Signing): Promise<string>;
  /** By SEP-53. */
  signMessage?(message: string, as: Signing): Promise<string>;
}

/** SEP-43 returns a refusal, and does not throw it. */
type Reply<Value> = Promise<Value & { error?: { message: string } }>;

declare global {
  interface Window {
    xBullSDK: {
      getAddress(): Reply<{ address: string }>;
      signTransaction(request: { xdr: string; opts: Signing }): Reply<{ signedTxXdr: string }>;
      signMessage(message: string, as: Signing): Reply<{ signedMessage: string }>;
    };
    hanaWallet?: { stellar?: Hana };
  }
}

interface Hana {
  getPublicKey(): Promise<string>;
  signTransaction(request: {
    xdr: string;
    accountToSign: string;
    networkPassphrase: string;
  }): Promise<string>;
}

async function granted<Value>(reply: Reply<Value>): Promise<Value> {
  const value = await reply;
  if (value.error) throw new Error(value.error.message);
  return value;
}

function hana(): Hana {
  const wallet = window.hanaWallet?.stellar;
  if (!wallet) throw new Error('Hana Wallet is not installed.');
  return wallet;
}

export const EXTENSIONS: Extension[] = [
  {
    name: 'Freighter',
    isInstalled: async () => (await freighter.isConnected()).isConnected,
    address: async () => (await granted(freighter.requestAccess())).address,
    signTransaction: async (xdr, as) => (await granted(freighter.signTransaction(xdr, as))).signedTxXdr,
    async signMessage(message, as) {
      const { signedMessage } = await granted<{ signedMessage: unknown }>(freighter.signMessage(message, as));
      if (typeof signedMessage !== 'string')
        throw new Error('Update Freighter: this version cannot sign an approval.');
      return signedMessage;
    },
  },
  {
    name: 'xBull',
    isInstalled: async () => 'xBullSDK' in window,
    address: async () => (await granted(window.xBullSDK.getAddress())).address,
    signTransaction: async (xdr, opts) =>
      (await granted(window.xBullSDK.signTransaction({ xdr, opts }))).signedTxXdr,
    signMessage: async (message, as) =>
      (await granted(window.xBullSDK.signMessage(message, as))).signedMessage,
  },
  {
    name: 'Hana Wallet',
    isInstalled: async () => window.hanaWallet?.stellar !== undefined,
    address: () => hana().getPublicKey(),
    signTransaction: (xdr, { address, networkPassphrase }) =>
      hana().signTransaction({ xdr, accountToSign: address, networkPassphrase }),
    // Its `signMessage` is older than SEP-53, and its `signBlob` would show a hash in place of the payment.
  },
];
