import { isFinal } from '../core/status.ts';
import { readListing } from './registry.ts';
import type { Services } from '../pipeline/services.ts';
import { latestSystemIntent } from '../db/intents.ts';
import { findNotes, holdsHead } from './notes.ts';
import type { Agent } from '../db/schema/agents.ts';
import type { RegistryView } from '../wire/contracts.ts';

/** From the chain, not from the database. */
export async function readRegistryView(services: Services, agent: Agent): Promise<RegistryView> {
  const { db, config } = services;
  const { registry } = config.pins;
  if (registry === null) return { state: 'no_registry', registry };
  if (agent.address === null) return { state: 'unregistered', registry };
  const { id, registered, latestAnchor: anchor } = await readListing(services, registry, agent);
  const last = await latestSystemIntent(db.sql, agent.id, 'registry');
  const error = (await findNotes(db.sql, { agentId: agent.id, registry }))?.obstacle ?? last?.error;
  const listed = registered?.tombstonedAt ? 'tombstoned' : 'registered';
  return {
    state: registered ? listed : 'unregistered',
    registry,
    id,
    registeredAt: registered?.registeredAt.toISOString(),
    tombstonedAt: registered?.tombstonedAt?.toISOString(),
    latestAnchor: anchor
      ? {
          ...anchor,
          anchoredAt: anchor.anchoredAt.toISOString(),
          matches: await holdsHead(db.sql, agent.id, anchor),
        }
      : undefined,
    pendingIntentId: last && !isFinal(last.status) ? last.id : undefined,
    obstacle: error && listed !== 'tombstoned' ? { code: error.code, message: error.message } : undefined,
  };
}
