/** In `accountOwners`, every account that is not named. */
export const OTHER_ACCOUNTS = '*';

export interface Treasuries {
  byOwner: ReadonlyMap<string, string>;
  /** Whose an account is, where the signer did not learn that when it made the key. */
  accountOwners: ReadonlyMap<string, string>;
}

/** Addresses that come from the deployment, out of the database's reach. */
export interface Pins {
  /** Where withdrawals go. A bare address serves only a deployment with one owner. */
  treasury: string | Treasuries | null;
  /** The key that can rescue every account. */
  recovery: string | null;
  /** The setting says "none". One that is merely missing takes no key off an account. */
  recoveryDeclined?: true;
  /** The `AgentRegistry` contract. */
  registry: string | null;
}

export const treasuryOf = ({ treasury }: Pins, ownerId: string): string | null =>
  treasury === null || typeof treasury === 'string' ? treasury : (treasury.byOwner.get(ownerId) ?? null);

export function everyTreasury({ treasury }: Pick<Pins, 'treasury'>): string[] {
  if (treasury === null) return [];
  return typeof treasury === 'string' ? [treasury] : [...new Set(treasury.byOwner.values())];
}
