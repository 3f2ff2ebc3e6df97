import type { LinkInput, RegistryView } from '../wire/contracts.ts';
import { at, type Send } from './transport.ts';
import type { Agent } from './types.ts';

export type { RegistryView as Registration };

export interface Contracts {
  registration(agentId: string): Promise<RegistryView>;
  /** Gives an agent whose signer is `contract` its account contract, for good. */
  link(agentId: string, account: LinkInput): Promise<Agent>;
}

export const contractsOf = (send: Send): Contracts => ({
  registration: async (id) =>
    (await send<RegistryView>({ method: 'GET', path: at`/v1/agents/${id}/registry` })).body,
  link: async (id, body) =>
    (await send<Agent>({ method: 'PUT', path: at`/v1/agents/${id}/contract`, body, effect: 'idempotent' }))
      .body,
});
