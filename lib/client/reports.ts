import type {
  AgentBalances,
  AgentStatus,
  DepositView,
  Dimension,
  PeriodInput,
  SpendReport,
} from '../wire/index.ts';
import { type List, list, type TagFilter, withTagList } from './paging.ts';
import { at, get, type Send } from './transport.ts';

export type {
  AgentBalances,
  DepositView as Deposit,
  Dimension,
  SpendReport,
  SpendRow,
} from '../wire/index.ts';

export interface AgentFilter extends TagFilter {
  agentId?: string | undefined;
}

export interface SpendOptions extends PeriodInput, AgentFilter {
  /** Such as `['tag:team', 'payee']`. */
  by?: Dimension[] | undefined;
  asset?: string | undefined;
}

export interface Reports {
  /** Both ends are inclusive. The default is this month. */
  spend(options?: SpendOptions): Promise<SpendReport>;
  /** Of all the owner's agents, as they were last read. */
  balances(filter?: AgentFilter & { status?: AgentStatus | undefined }): List<AgentBalances>;
  deposits(agentId: string): List<DepositView>;
}

export const reportsOf = (send: Send): Reports => ({
  async spend({ by, ...options } = {}) {
    const query = { ...withTagList(options), by: by?.join(',') || undefined };
    return get(send, '/v1/spend', query);
  },
  balances: (filter) => list(send, '/v1/balances', withTagList(filter)),
  deposits: (agentId) => list(send, at`/v1/agents/${agentId}/deposits`),
});
