import * as z from 'zod';
import { failureSchema, isFinal } from '../core/status.ts';
import { readListing } from './registry.ts';
import type { Services } from '../pipeline/services.ts';
import { latestSystemIntent } from '../db/intents.ts';
import { findNotes, holdsHead } from './notes.ts';
import type { Agent } from '../db/schema/agents.ts';

const time = z.iso.datetime();

export const registryViewSchema = z.object({
  state: z.enum(['no_registry', 'unregistered', 'registered', 'tombstoned']),
  registry: z.string().nullable(),
  id: z.string().optional().describe('The agent’s id in the registry.'),
  registeredAt: time.optional(),
  tombstonedAt: time.optional(),
  latestAnchor: z
    .object({
      index: z.int(),
      head: z.string(),
      length: z.number(),
      policyHash: z.string(),
      anchoredAt: time,
      matches: z.boolean().describe('Whether the activity chain has that head at that length.'),
    })
    .optional(),
  pendingIntentId: z.string().optional(),
  obstacle: failureSchema.optional().describe('Why the next registration, anchor or tombstone waits.'),
});
export type RegistryView = z.output<typeof registryViewSchema>;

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
