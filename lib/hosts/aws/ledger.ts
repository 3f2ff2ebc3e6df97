import { type NetworkSettings, readNetworkSettings } from '../settings/network.ts';
import { type Environment, SettingError } from '../settings/read.ts';
import { type ReadSecret, withSecretSettings } from './secrets.ts';
import { readPassphrase } from './settings.ts';

const SECRET_SETTINGS = [
  'HORIZON_URL',
  'STELLAR_RPC_URL',
  'STELLAR_AUTH_HEADER',
  'WITNESS_HORIZON_URL',
  'WITNESS_RPC_URL',
];

/** The ledger's secret, if there is one, may say where the server is but never which network it serves. */
export async function readNetwork(env: Environment, readSecret: ReadSecret): Promise<NetworkSettings> {
  readPassphrase(env);
  const network = readNetworkSettings(
    await withSecretSettings(env, readSecret, 'LEDGER_SECRET_ID', SECRET_SETTINGS),
  );
  if (network.horizonUrl ?? network.rpcUrl) return network;
  throw new SettingError('HORIZON_URL', 'or STELLAR_RPC_URL must be set: AWS has no built-in sandbox');
}
