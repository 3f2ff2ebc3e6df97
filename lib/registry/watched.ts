import type { Listing } from '../stellar/soroban/registry.ts';
import type { Agent } from '../db/schema/agents.ts';
import type { RegistryNotes } from './tables.ts';

export interface Watched {
  agent: Agent;
  notes: RegistryNotes;
  listing: Listing;
}
