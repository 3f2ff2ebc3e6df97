export const NETWORK_NAMES = ['sandbox', 'testnet', 'pubnet'] as const;
export type NetworkName = (typeof NETWORK_NAMES)[number];

/** The newest protocol whose changes this build reads in full. */
export const KNOWN_PROTOCOL = 30;

export const PASSPHRASES: Record<NetworkName, string> = {
  sandbox: 'Standalone Network ; February 2017',
  testnet: 'Test SDF Network ; September 2015',
  pubnet: 'Public Global Stellar Network ; September 2015',
};

export const networkNameOf = (passphrase: string): NetworkName | undefined =>
  NETWORK_NAMES.find((name) => PASSPHRASES[name] === passphrase);
