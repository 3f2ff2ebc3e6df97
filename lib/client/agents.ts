import type { AgentName, FaucetRequest, FaucetView } from '../wire/index.ts';
import { type List, list, type Page, type TagFilter, withTagList } from './paging.ts';
import { at, create, get, remove, type Reply, type Send, type SubmitOptions } from './transport.ts';
import type * as T from './types.ts';

export interface Agents {
  create(agent: T.NewAgent, options?: SubmitOptions): Promise<T.WithApiKey<T.Agent>>;
  list(filter?: TagFilter): List<T.Agent>;
  get(id: string): Promise<T.Agent>;
  update(id: string, changes: T.AgentChanges): Promise<T.Agent>;
  /** The agents of this name, in any case, that the key reaches. Names need not be unique. */
  named(name: string): Promise<AgentName[]>;
  /** Only on the sandbox. */
  faucet(request: FaucetRequest): Promise<FaucetView>;
  budget(id: string): Promise<T.Budget>;
  balances(id: string): Promise<T.Balance[]>;
  payees(id: string): List<{ name: string }>;
  activity(id: string): List<T.ActivityRecord>;
}

export const agentsOf = (send: Send): Agents => ({
  create: (body, options) => create(send, '/v1/agents', body, options),
  list: (filter) => list(send, '/v1/agents', withTagList(filter)),
  get: async (id) => get(send, at`/v1/agents/${id}`),
  update: async (id, body) =>
    (await send<T.Agent>({ method: 'PATCH', path: at`/v1/agents/${id}`, body, effect: 'idempotent' })).body,
  named: async (name) => (await list<AgentName>(send, '/v1/agent-names', { name }).page()).data,
  faucet: async (body) => (await send<FaucetView>({ method: 'POST', path: '/v1/faucet', body })).body,
  budget: async (id) => get(send, at`/v1/agents/${id}/budget`),
  balances: async (id) => (await get<Page<T.Balance>>(send, at`/v1/agents/${id}/balances`)).data,
  payees: (id) => list(send, at`/v1/agents/${id}/payees`),
  activity: (id) => list(send, at`/v1/agents/${id}/activity`),
});

export interface Policies {
  get(agentId: string): Promise<T.VersionedPolicy>;
  /**
   * With `ifVersion`, a policy that has changed since stays, and this throws a 412. `pending` is set when the
   * change has to wait, and `version` is then still that of the policy in force.
   */
  replace(
    agentId: string,
    policy: T.PolicyInput,
    options?: { ifVersion?: number },
  ): Promise<{ version: number; pending: T.PolicyChange | null }>;
  /** The loosening changes that wait. */
  pending(agentId: string): Promise<T.PolicyChange[]>;
  cancel(changeId: string): Promise<void>;
  /** The past intents that the draft would decide otherwise. */
  replay(agentId: string, draft: T.PolicyInput): Promise<T.Replay>;
}

const versionOf = ({ headers }: Reply<unknown>): number => Number(/\d+/.exec(headers.get('etag') ?? '')?.[0]);

export const policiesOf = (send: Send): Policies => ({
  async get(id) {
    const reply = await send<T.Policy>({ method: 'GET', path: at`/v1/agents/${id}/policy` });
    return { policy: reply.body, version: versionOf(reply) };
  },
  async replace(id, body, { ifVersion } = {}) {
    const headers = ifVersion === undefined ? undefined : { 'if-match': `"${ifVersion}"` };
    const path = at`/v1/agents/${id}/policy`;
    const reply = await send<T.Policy | T.PolicyChange>({ method: 'PUT', path, body, headers });
    return { version: versionOf(reply), pending: 'effectiveAt' in reply.body ? reply.body : null };
  },
  pending: async (id) => (await get<Page<T.PolicyChange>>(send, at`/v1/agents/${id}/policy-changes`)).data,
  cancel: async (id) => remove(send, at`/v1/policy-changes/${id}`),
  replay: async (id, body) =>
    (await send<T.Replay>({ method: 'POST', path: at`/v1/agents/${id}/policy/replay`, body, effect: 'none' }))
      .body,
});
