import { connectLedger } from '../../stellar/connect.ts';
import { openRpc, type Rpc } from '../../stellar/rpc/json-rpc.ts';
import { connectSoroban } from '../../stellar/soroban/client.ts';
import type { Soroban } from '../../stellar/soroban/soroban.ts';
import { CommandError, EXIT } from '../exit.ts';
import { identify, type Server, serverSettings } from '../ledger-server.ts';
import type { Session } from '../session.ts';
import type { RpcOption } from './options.ts';

export interface Network extends Server {
  soroban: Soroban;
  rpc: Rpc;
}

export async function connect({ host: { env } }: Session, { rpc }: RpcOption): Promise<Network> {
  const settings = serverSettings(env, { rpc });
  const { rpcUrl, headers } = settings;
  if (!rpcUrl) throw new CommandError('Give --rpc URL, or set STELLAR_RPC_URL.', EXIT.usage);
  const options = { headers, timeoutMs: 30_000 };
  const server = await identify(connectLedger({ rpcUrl, ...options }), settings, env);
  return { ...server, soroban: connectSoroban(rpcUrl, options), rpc: openRpc(rpcUrl, options) };
}
