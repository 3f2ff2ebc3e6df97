import { formatAmount } from '../core/amount.ts';
import { splitAsset } from '../core/asset.ts';
import { Refusal } from '../core/refusal.ts';
import { latestSystemIntent } from '../db/intents.ts';
import { findNotes } from '../registry/notes.ts';
import type { Agent } from '../db/schema/agents.ts';
import { readContractFunds } from './account-contract.ts';
import { isUnseen } from '../pipeline/system-intents.ts';
import { isLive, readListing } from '../registry/registry.ts';
import type { Services } from '../pipeline/services.ts';

/** Closing cannot reach an account contract, and must not look as though it had. */
async function assertContractEmpty(services: Services, agent: Agent, contract: string): Promise<void> {
  const left = (await readContractFunds(services, agent, contract)).filter(({ amount }) => amount > 0n);
  if (left.length === 0) return;
  const amounts = left
    .map(({ amount, asset }) => `${formatAmount(amount)} ${splitAsset(asset).code}`)
    .join(', ');
  const cure = `Only its owner can move that: purser contracts withdraw ${contract} all`;
  throw new Refusal(409, 'funds_in_contract', `The agent’s account contract still holds ${amounts}. ${cure}`);
}

/** Only the account can tombstone its id, so it has to outlive the registration. */
async function assertTombstoned(services: Services, agent: Agent, registry: string): Promise<void> {
  const { db } = services;
  const listing = await readListing(services, registry, agent);
  if (listing.registered?.tombstonedAt) return;
  const last = await latestSystemIntent(db.sql, agent.id, 'registry');
  if (!isLive(listing) && !isUnseen(last, listing.asOf)) return;
  const obstacle = (await findNotes(db.sql, { agentId: agent.id, registry }))?.obstacle;
  const why = obstacle?.action === 'deactivate' ? obstacle.message : 'Try again in a minute.';
  throw new Refusal(409, 'not_tombstoned', `The agent’s tombstone is not in the registry yet. ${why}`);
}

export async function assertClosable(services: Services, agent: Agent): Promise<void> {
  const { registry } = services.config.pins;
  if (agent.contractAddress !== null) await assertContractEmpty(services, agent, agent.contractAddress);
  if (registry !== null) await assertTombstoned(services, agent, registry);
}
