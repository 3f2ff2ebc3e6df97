import type { SecondServer } from '../settlement/proof.ts';
import { type Ledger, LedgerUnavailableError } from '../stellar/ledger.ts';
import type { Soroban } from '../stellar/soroban/soroban.ts';
import { deferred } from './lazy.ts';
import type { NetworkSettings } from './settings/network.ts';

/**
 * Connects on first use, so that the kill switch works while the server is down. Nothing is asked of a
 * server until it has shown the right passphrase: another network's answers would pass for proof.
 */
export function checkedLedger(network: NetworkSettings): Ledger {
  return deferred(async () => {
    const { connectLedger } = await import('../stellar/connect.ts');
    const ledger = connectLedger(network);
    if ((await ledger.network()).passphrase === network.passphrase) return ledger;
    throw new LedgerUnavailableError(
      `STELLAR_NETWORK is ${network.name}, but the server serves another network.`,
    );
  });
}

export function checkedSoroban(network: NetworkSettings): Soroban | undefined {
  const { rpcUrl } = network;
  if (rpcUrl === undefined) return undefined;
  return deferred(async () => {
    await checkedLedger({ ...network, horizonUrl: undefined }).network();
    return (await import('../stellar/soroban/client.ts')).connectSoroban(rpcUrl, network);
  });
}

/** It is never sent the first server's header. */
export function checkedSecond(network: NetworkSettings): SecondServer | undefined {
  const second = network.second && { ...network, ...network.second, headers: undefined };
  return second && { ledger: checkedLedger(second), soroban: checkedSoroban(second) };
}
