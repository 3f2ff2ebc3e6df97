export const OIDC_ALGORITHMS = ['RS256', 'PS256', 'ES256', 'EdDSA'] as const;
export interface OidcSettings {
  issuer: string;
  /** Turns on sign-in in the browser. */
  clientId: string | undefined;
  clientSecret: string | undefined;
  /** Turns on bearer tokens for the API. */
  audience: string | undefined;
  algorithm: (typeof OIDC_ALGORITHMS)[number];
}

export interface MappedOwner {
  /** An OIDC subject or a wallet's address. */
  identity: string;
  ownerId: string;
  subject: string;
}

export interface SignInSettings {
  /** An origin, with no slash at its end. */
  publicUrl: string | undefined;
  sessionSeconds: number;
  oidc: OidcSettings | undefined;
  oidcOwners: MappedOwner[];
  walletOwners: MappedOwner[];
}

export interface OwnerKey {
  key: string;
  ownerId: string;
  subject: string;
}

export interface AccessSettings extends SignInSettings {
  ownerKeys: OwnerKey[];
  operatorKeys: string[];
  /** Set only in development mode, where a request without a key is this owner. */
  devOwnerId: string | null;
  rateLimitPerMinute: number;
}
