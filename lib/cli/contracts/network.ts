import type * as z from 'zod';
import { describeIssues } from '../../core/refusal.ts';
import { readNetworkSettings } from '../../hosts/settings/network.ts';
import { connectLedger } from '../../stellar/connect.ts';
import type { Ledger } from '../../stellar/ledger.ts';
import { networkNameOf } from '../../core/networks.ts';
import { openRpc, type Rpc } from '../../stellar/rpc/json-rpc.ts';
import { connectSoroban } from '../../stellar/soroban/client.ts';
import type { Soroban } from '../../stellar/soroban/soroban.ts';
import { CommandError, EXIT } from '../exit.ts';
import type { RpcOption } from './options.ts';
import type { Session } from '../session.ts';

export interface Network {
  name: string;
  passphrase: string;
  pollMs: number;
  ledger: Ledger;
  soroban: Soroban;
  rpc: Rpc;
}

/** The server says which network it is, and `STELLAR_NETWORK`, if set, must agree. */
export async function connect({ host: { env } }: Session, { rpc: given }: RpcOption): Promise<Network> {
  const settings = readNetworkSettings(given ? { ...env, STELLAR_RPC_URL: given } : env);
  const { rpcUrl } = settings;
  if (!rpcUrl) throw new CommandError('Give --rpc URL, or set STELLAR_RPC_URL.', EXIT.usage);
  // The header is a token for the server in the settings.
  const options = { headers: given ? undefined : settings.headers, timeoutMs: 30_000 };
  const ledger = connectLedger({ rpcUrl, ...options });
  const { passphrase } = await ledger.network();
  if (env.STELLAR_NETWORK && passphrase !== settings.passphrase)
    throw new CommandError(`STELLAR_NETWORK is ${settings.name}, and the server is on "${passphrase}".`);
  const name = networkNameOf(passphrase) ?? passphrase;
  const pollMs = name === 'sandbox' ? settings.pollMs : 1000;
  return {
    name,
    passphrase,
    pollMs,
    ledger,
    soroban: connectSoroban(rpcUrl, options),
    rpc: openRpc(rpcUrl, options),
  };
}

/** `name` is the argument's, for the message. */
export function checked<Value>(name: string, schema: z.ZodType<Value>, given: unknown): Value {
  const parsed = schema.safeParse(given);
  if (parsed.success) return parsed.data;
  throw new CommandError(describeIssues(parsed.error).replace(/^body/, name), EXIT.usage);
}
