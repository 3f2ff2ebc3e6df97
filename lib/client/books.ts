import type { PeriodInput, Statement } from '../wire/statements.ts';
import type { Progress } from '../wire/reconcile.ts';
import { at, type Send } from './transport.ts';
import type { Intent } from './types.ts';

export type { AssetStatement, PeriodInput as Period, Statement, StatementLine } from '../wire/statements.ts';
export type AgentReport = Progress['data'][number];
export type { Progress as ReconcileStep };

export interface Books {
  /** Both ends are inclusive. The default is this month. */
  statement(agentId: string, period?: PeriodInput): Promise<Statement>;
  /** One for each of the owner's agents. */
  statements(period?: PeriodInput): Promise<Statement[]>;
  /** One step, for the operator. Pass each `nextCursor` on until it is null. */
  reconcile(cursor?: string): Promise<Progress>;
  /** Says which transaction a parked intent was. */
  match(intentId: string, txHash: string): Promise<Intent>;
}

export const booksOf = (send: Send): Books => ({
  statement: async (agentId, query) =>
    (await send<Statement>({ method: 'GET', path: at`/v1/agents/${agentId}/statement`, query })).body,
  statements: async (query) =>
    (await send<{ data: Statement[] }>({ method: 'GET', path: '/v1/statement', query })).body.data,
  reconcile: async (cursor) =>
    (await send<Progress>({ method: 'POST', path: '/v1/reconcile', body: { cursor }, effect: 'idempotent' }))
      .body,
  match: async (intentId, txHash) =>
    (
      await send<Intent>({
        method: 'POST',
        path: at`/v1/intents/${intentId}/match`,
        body: { txHash },
        effect: 'idempotent',
      })
    ).body,
});
