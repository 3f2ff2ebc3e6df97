import { hashOf } from '../core/hash.ts';
import { planOf } from './kinds.ts';
import type { AgentIntent } from './schema.ts';

/** One intent of one agent on one network: what an approval covers and the signer checks. */
export interface BoundIntent {
  network: string;
  agentId: string;
  agentAddress: string;
  intentId: string;
  intent: AgentIntent;
}

export const intentHash = ({ network, agentId, agentAddress, intentId, intent }: BoundIntent): string =>
  hashOf('purser/intent/1', { network, agentId, agentAddress, intentId, intent });

/** Whose funds pay: an agent's account contract if it has one, else its own account. */
export const payerOf = ({ intent, agentAddress }: Pick<BoundIntent, 'intent' | 'agentAddress'>): string =>
  planOf(intent).account ?? agentAddress;
