import type { BatchCheck, BatchInput, BatchReview, BatchStatus, BatchView, RowFault } from '../wire/index.ts';
import { type List, list } from './paging.ts';
import { at, create, get, type Send, type SubmitOptions } from './transport.ts';
import type { Intent, IntentStatus } from './types.ts';
import { poll, type WaitOptions } from './wait.ts';

export type Batch = BatchView;
export type { BatchCheck, BatchInput, BatchReview, BatchStatus, RowFault };

export interface BatchWaitOptions extends Omit<WaitOptions, 'until'> {
  /** `rest`, the default, also ends when the batch waits for a person or for funds. */
  until?: 'rest' | 'final';
}

export interface Batches {
  /** Resolves once every row is admitted. Otherwise none is, and the `ApiError` has the `rows` at fault. */
  create(agentId: string, batch: BatchInput, options?: SubmitOptions): Promise<Batch>;
  /** The decision, the totals, any shortfall and every bad row: holds nothing, signs nothing. */
  check(agentId: string, batch: BatchInput): Promise<BatchCheck>;
  get(id: string): Promise<Batch>;
  /** When the time runs out it gives the batch as it then is, so read its `status` and `counts`. */
  wait(id: string, options?: BatchWaitOptions): Promise<Batch>;
  list(filter?: {
    agentId?: string | undefined;
    status?: BatchStatus | undefined;
    reference?: string | undefined;
  }): List<Batch>;
  /** Its rows, in order. */
  intents(
    id: string,
    filter?: { status?: IntentStatus | undefined; search?: string | undefined },
  ): List<Intent>;
  /** The rows that are not yet signed. */
  cancel(id: string): Promise<Batch>;
  /** A new batch of its failed and denied rows, less those at the places in `except`. A repeat gets the same. */
  retry(id: string, options?: { except?: number[] | undefined }): Promise<Batch>;
}

function isOver({ status, counts, waiting }: Batch, until: 'rest' | 'final'): boolean {
  if (status === 'running') return until === 'rest' && waiting !== null;
  if (status === 'awaiting_approval') return until === 'rest';
  // Rows that were signed before it was cancelled still land.
  return counts.queued + counts.signing + counts.submitted === 0;
}

export function batchesOf(send: Send): Batches {
  const post = async (path: string, body?: object): Promise<Batch> =>
    (await send<Batch>({ method: 'POST', path, body, effect: 'idempotent' })).body;
  return {
    create: async (agentId, batch, options) =>
      create(send, at`/v1/agents/${agentId}/batches`, batch, options),
    async check(agentId, body) {
      const path = at`/v1/agents/${agentId}/batches/check`;
      return (await send<BatchCheck>({ method: 'POST', path, body, effect: 'none' })).body;
    },
    get: async (id) => get(send, at`/v1/batches/${id}`),
    wait: async (id, { until = 'rest', ...options } = {}) =>
      poll<Batch>(send, at`/v1/batches/${id}`, (batch) => isOver(batch, until), options),
    list: (filter) => list(send, '/v1/batches', filter),
    intents: (id, filter) => list(send, at`/v1/batches/${id}/intents`, filter),
    cancel: async (id) => post(at`/v1/batches/${id}/cancel`),
    retry: async (id, options) => post(at`/v1/batches/${id}/retry`, options),
  };
}
