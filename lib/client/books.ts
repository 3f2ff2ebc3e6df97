import type { PeriodInput, Statement } from '../wire/statements.ts';
import type { Progress } from '../wire/reconcile.ts';
import { joinParts, statementParts } from './statements.ts';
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
  /** The same without holding it all: a long statement comes in parts, each opening where the last closed. */
  statementParts(options?: PeriodInput & { agentId?: string | undefined }): AsyncIterable<Statement>;
  /** One step, for the operator. Pass each `nextCursor` on until it is null. */
  reconcile(cursor?: string): Promise<Progress>;
  /** Says which transaction a parked intent was. */
  match(intentId: string, txHash: string): Promise<Intent>;
}

export const booksOf = (send: Send): Books => ({
  statement: async (agentId, period) =>
    (await joinParts(statementParts(send, { ...period, agentId })))[0] as Statement,
  statements: (period) => joinParts(statementParts(send, period)),
  statementParts: (options) => statementParts(send, options),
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
