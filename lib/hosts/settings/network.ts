import * as z from 'zod';
import { NETWORK_NAMES, type NetworkName, PASSPHRASES } from '../../core/networks.ts';
import { type Environment, httpUrl, readSetting, SettingError, wholeNumber } from './read.ts';

export interface NetworkSettings {
  name: NetworkName;
  passphrase: string;
  /** With neither URL, the built-in sandbox serves. */
  horizonUrl: string | undefined;
  rpcUrl: string | undefined;
  headers: Record<string, string> | undefined;
  friendbotUrl: string | undefined;
  /** How often a process that waits for a ledger asks for the newest one. */
  pollMs: number;
}

const TESTNET_FRIENDBOT = 'https://friendbot.stellar.org';

const networkNameSchema = z
  .string()
  .toLowerCase()
  .pipe(z.enum(NETWORK_NAMES, { error: 'must be sandbox, testnet or pubnet' }))
  .default('sandbox');

const headerSchema = z
  .string()
  .regex(/^[\w-]+:\s*[ -~]+$/, 'must be one HTTP header, as "Name: value"')
  .transform((header) => ({
    [header.slice(0, header.indexOf(':'))]: header.slice(header.indexOf(':') + 1).trim(),
  }));

function defaultFriendbot(name: NetworkName, serverUrl: string | undefined): string | undefined {
  if (name === 'testnet') return TESTNET_FRIENDBOT;
  return name === 'sandbox' && serverUrl ? new URL('/friendbot', serverUrl).href : undefined;
}

/** A public Horizon allows one request a second in all, so it is asked once a ledger: a fifth of that. */
function defaultPollMs(name: NetworkName, horizonUrl: string | undefined): number {
  if (name === 'sandbox') return 200;
  return horizonUrl ? 5000 : 1000;
}

export const readNetworkName = (env: Environment): NetworkName =>
  readSetting(env, 'STELLAR_NETWORK', networkNameSchema);

export function readNetworkSettings(env: Environment): NetworkSettings {
  const name = readNetworkName(env);
  const horizonUrl = readSetting(env, 'HORIZON_URL', httpUrl.optional());
  const rpcUrl = readSetting(env, 'STELLAR_RPC_URL', httpUrl.optional());
  if (name !== 'sandbox' && !horizonUrl && !rpcUrl)
    throw new SettingError('HORIZON_URL', `or STELLAR_RPC_URL must be set on ${name}`);
  const friendbotUrl =
    readSetting(env, 'FRIENDBOT_URL', httpUrl.optional()) ?? defaultFriendbot(name, horizonUrl ?? rpcUrl);
  return {
    name,
    passphrase: PASSPHRASES[name],
    horizonUrl,
    rpcUrl,
    headers: readSetting(env, 'STELLAR_AUTH_HEADER', headerSchema.optional()),
    friendbotUrl: name === 'pubnet' ? undefined : friendbotUrl,
    pollMs: readSetting(
      env,
      'LEDGER_POLL_MS',
      wholeNumber(10, 10_000).default(defaultPollMs(name, horizonUrl)),
    ),
  };
}
