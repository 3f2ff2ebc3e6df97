import { withContractHistory } from './contract-history.ts';
import type { EndpointOptions } from './endpoint.ts';
import { horizonLedger } from './horizon/client.ts';
import type { Ledger } from './ledger.ts';
import { rpcLedger } from './rpc/client.ts';

export interface LedgerConnection extends EndpointOptions {
  horizonUrl?: string;
  rpcUrl?: string;
}

/** Given both URLs, Horizon serves. Sends nothing until the first call. */
export function connectLedger({ horizonUrl, rpcUrl, ...options }: LedgerConnection): Ledger {
  if (horizonUrl && rpcUrl)
    return withContractHistory(horizonLedger(horizonUrl, options), rpcLedger(rpcUrl, options));
  if (horizonUrl) return horizonLedger(horizonUrl, options);
  if (rpcUrl) return rpcLedger(rpcUrl, options);
  throw new TypeError('Give the URL of a Horizon or a Stellar RPC server.');
}
