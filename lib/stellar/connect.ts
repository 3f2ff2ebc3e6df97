import { isContract } from '../core/address.ts';
import type { EndpointOptions } from './endpoint.ts';
import { horizonLedger } from './horizon/client.ts';
import { availableOf, type Ledger } from './ledger.ts';
import { rpcLedger } from './rpc/client.ts';

export interface LedgerConnection extends EndpointOptions {
  horizonUrl?: string;
  rpcUrl?: string;
}

/** Horizon keeps no history of a contract, so that comes from RPC. Either may be down alone. */
const withContractHistory = (horizon: Ledger, rpc: Ledger): Ledger => ({
  ...horizon,
  history: (spans, enough) =>
    availableOf(
      [horizon, rpc].flatMap((server) => {
        const own = spans.filter(({ address }) => isContract(address) === (server === rpc));
        return own.length > 0 ? server.history(own, enough) : [];
      }),
    ),
});

/** Given both URLs, Horizon serves. Sends nothing until the first call. */
export function connectLedger({ horizonUrl, rpcUrl, ...options }: LedgerConnection): Ledger {
  if (horizonUrl && rpcUrl)
    return withContractHistory(horizonLedger(horizonUrl, options), rpcLedger(rpcUrl, options));
  if (horizonUrl) return horizonLedger(horizonUrl, options);
  if (rpcUrl) return rpcLedger(rpcUrl, options);
  throw new TypeError('Give the URL of a Horizon or a Stellar RPC server.');
}
