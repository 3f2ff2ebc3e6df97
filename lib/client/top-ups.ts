import type { TopUpRule, TopUpView as TopUp } from '../wire/index.ts';
import { at, get, put, remove, type Send } from './transport.ts';

export type { TopUp, TopUpRule };

export interface TopUps {
  /** The policy of `from` must have the agent as a payee. Until it does, the reply's `error` says so. */
  set(agentId: string, rule: TopUpRule): Promise<TopUp>;
  /** Throws a 404 if the agent has none. */
  get(agentId: string): Promise<TopUp>;
  remove(agentId: string): Promise<void>;
}

const pathOf = (agentId: string): string => at`/v1/agents/${agentId}/top-up`;

export const topUpsOf = (send: Send): TopUps => ({
  set: async (id, body) => put(send, pathOf(id), body),
  get: async (id) => get(send, pathOf(id)),
  remove: async (id) => remove(send, pathOf(id)),
});
