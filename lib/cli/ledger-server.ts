import { greatest, least } from '../core/amount.ts';
import { networkNameOf } from '../core/networks.ts';
import { type NetworkSettings, readNetworkSettings } from '../hosts/settings/network.ts';
import type { Environment } from '../hosts/settings/read.ts';
import type { Ledger } from '../stellar/ledger.ts';
import { CommandError } from './exit.ts';

// For the commands that go to the ledger themselves.

export interface Server {
  ledger: Ledger;
  name: string;
  passphrase: string;
  pollMs: number;
}

/** The servers that were given, or else those in the settings. Only those are sent the settings' token. */
export const serverSettings = (
  env: Environment,
  { horizon, rpc }: { horizon?: string; rpc?: string },
): NetworkSettings =>
  readNetworkSettings(
    horizon || rpc
      ? { ...env, HORIZON_URL: horizon, STELLAR_RPC_URL: rpc, STELLAR_AUTH_HEADER: undefined }
      : env,
  );

/** The server says which network it is, and `STELLAR_NETWORK`, if set, must agree. */
export async function identify(ledger: Ledger, settings: NetworkSettings, env: Environment): Promise<Server> {
  const { passphrase } = await ledger.network();
  if (env.STELLAR_NETWORK && passphrase !== settings.passphrase)
    throw new CommandError(`STELLAR_NETWORK is ${settings.name}, and the server is on "${passphrase}".`);
  const name = networkNameOf(passphrase) ?? passphrase;
  return { ledger, name, passphrase, pollMs: name === 'sandbox' ? settings.pollMs : 1000 };
}

/** For each operation, in stroops. */
export const bidAt = (goingRate: bigint): bigint => least(greatest(goingRate * 2n, 10_000n), 1_000_000n);
