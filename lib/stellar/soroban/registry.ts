import * as z from 'zod';
import { bytes } from '../../kinds/contract-value.ts';
import { LedgerUnavailableError } from '../ledger.ts';
import { registryIdOf } from '../../kinds/xdr/invocation.ts';
import type { Soroban } from './soroban.ts';
import { bytes32, readStored, storageKey } from './storage.ts';

const time = z.bigint().transform((seconds) => new Date(Number(seconds) * 1000));

const registeredSchema = z
  .object({
    address: z.string(),
    registered_at: time,
    deactivated_at: time.nullable(),
    anchor_count: z.int(),
  })
  .transform((stored) => ({
    address: stored.address,
    registeredAt: stored.registered_at,
    tombstonedAt: stored.deactivated_at,
    anchorCount: stored.anchor_count,
  }));
export type Registered = z.output<typeof registeredSchema>;

const anchorSchema = z.object({ head: bytes32, length: z.bigint(), policy_hash: bytes32, anchored_at: time });

export interface Anchor {
  index: number;
  head: string;
  length: number;
  policyHash: string;
  anchoredAt: Date;
}

/** What the registry says of one agent, as of a ledger. */
export interface Listing {
  id: string;
  asOf: number;
  registered: Registered | null;
  latestAnchor: Anchor | null;
}

/** Only for anchors that the agents' entries count. */
export async function readAnchors(
  soroban: Soroban,
  registry: string,
  wanted: { id: string; index: number }[],
): Promise<Anchor[]> {
  const keys = wanted.map(({ id, index }) =>
    storageKey(registry, 'Anchor', bytes(id), { type: 'u32', value: String(index) }),
  );
  const { values } = await readStored(soroban, keys, anchorSchema);
  return wanted.map(({ index }, place) => {
    const stored = values[place];
    if (!stored)
      throw new LedgerUnavailableError('Stellar RPC does not show an anchor that the registry counts.');
    const { head, length, policy_hash: policyHash, anchored_at: anchoredAt } = stored;
    return { index, head, length: Number(length), policyHash, anchoredAt };
  });
}

/** Two requests for each 200 agents. */
export async function readListings(
  soroban: Soroban,
  registry: string,
  agents: { id: string; address: string }[],
): Promise<Listing[]> {
  const ids = agents.map(({ id, address }) => registryIdOf(address, id));
  const keys = ids.map((id) => storageKey(registry, 'Agent', bytes(id)));
  const { asOf, values } = await readStored(soroban, keys, registeredSchema);
  const latest = ids
    .map((id, place) => ({ id, index: (values[place]?.anchorCount ?? 0) - 1 }))
    .filter(({ index }) => index >= 0);
  const anchors = await readAnchors(soroban, registry, latest);
  const anchorOf = new Map(latest.map(({ id }, place) => [id, anchors[place]]));
  return ids.map((id, place) => ({
    id,
    asOf,
    registered: values[place] ?? null,
    latestAnchor: anchorOf.get(id) ?? null,
  }));
}
