import { PRACTICE_ISSUER, splitAsset } from '../core/asset.ts';
import { Refusal } from '../core/refusal.ts';
import type { Agent } from '../db/schema/agents.ts';
import type { Services } from '../pipeline/services.ts';
import { awaitTrustlines } from './trustlines/trustlines.ts';

const TRUSTLINE_WAIT_SECONDS = 10;

/** Pays a practice asset to each of the agents that can hold it, and returns their ids. */
export async function handOut(
  services: Services,
  agents: readonly Agent[],
  asset: string,
  amount: string,
): Promise<string[]> {
  const { faucet, ledger } = services;
  if (!faucet) throw new Refusal(409, 'no_faucet', 'Only "purser dev" on the sandbox has a faucet.');
  if (splitAsset(asset).issuer !== PRACTICE_ISSUER)
    throw new Refusal(400, 'invalid_request', 'asset: must be "USDC" or "EURC"');
  await Promise.all(agents.map((agent) => awaitTrustlines(services, agent, TRUSTLINE_WAIT_SECONDS)));
  const addresses = agents.flatMap(({ address }) => address ?? []);
  const { accounts } = await ledger.accounts([...new Set(addresses)], [asset]);
  const holders = agents.flatMap(({ id, address }) =>
    address !== null && accounts.get(address)?.trustlines.has(asset) ? { id, address } : [],
  );
  const paid = holders.map(({ address }) => address);
  if (paid.length > 0) await faucet(paid, asset, amount);
  return holders.map(({ id }) => id);
}
