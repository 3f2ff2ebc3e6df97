import type { LinkInput, RegistryView } from '../wire/contracts.ts';
import { at, get, put, type Send } from './transport.ts';
import type { Agent } from './types.ts';

export type { RegistryView as Registration };

export interface Contracts {
  registration(agentId: string): Promise<RegistryView>;
  /** Gives an agent whose signer is `contract` its account contract, for good. */
  link(agentId: string, account: LinkInput): Promise<Agent>;
}

export const contractsOf = (send: Send): Contracts => ({
  registration: async (id) => get(send, at`/v1/agents/${id}/registry`),
  link: async (id, body) => put(send, at`/v1/agents/${id}/contract`, body),
});
