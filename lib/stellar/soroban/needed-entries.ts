import { address, bytes } from '../../kinds/contract-value.ts';
import { readAgentAccount } from './account.ts';
import { readListings } from './registry.ts';
import type { Soroban } from './soroban.ts';
import { codeKey, instanceKey, readInstance, storageKey } from './storage.ts';

// The ledger keys that an agent's use of a contract needs, with the code first. Some may have no entry yet.

export async function accountEntries(soroban: Soroban, contractId: string): Promise<string[]> {
  const account = await readAgentAccount(soroban, contractId);
  if (!account) return [];
  const ofTokens = (account.permission?.tokens ?? []).flatMap(({ token }) => [
    storageKey(contractId, 'Spent', address(token)),
    storageKey(token, 'Balance', address(contractId)),
    instanceKey(token),
  ]);
  return [codeKey(account.wasmHash), instanceKey(contractId), ...ofTokens];
}

/** None for an agent that is not live there. Earlier anchors may be archived: RPC still reads them. */
export async function registryEntries(
  soroban: Soroban,
  registry: string,
  agent: { id: string; address: string },
): Promise<string[]> {
  const [[listing], instance] = await Promise.all([
    readListings(soroban, registry, [agent]),
    readInstance(soroban, registry),
  ]);
  if (listing?.registered?.tombstonedAt !== null || !instance?.wasmHash) return [];
  const id = bytes(listing.id);
  const anchor = listing.latestAnchor;
  return [
    codeKey(instance.wasmHash),
    instanceKey(registry),
    storageKey(registry, 'Agent', id),
    storageKey(registry, 'Address', address(agent.address)),
    ...(anchor ? [storageKey(registry, 'Anchor', id, { type: 'u32', value: String(anchor.index) })] : []),
  ];
}
