import { UnknownOutcomeError, WaitTimeoutError } from './errors.ts';
import { type List, list, type TagFilter, withTagList } from './paging.ts';
import { at, create, get, type Send, type SubmitOptions } from './transport.ts';
import type {
  Check,
  ContractCall,
  Intent,
  IntentInput,
  IntentStatus,
  PayLink,
  Payment,
  PaymentOnce,
  Placed,
  UnsignedEnvelope,
  Withdrawal,
} from './types.ts';
import { waitForIntent, type WaitOptions } from './wait.ts';

interface IntentFilter extends TagFilter {
  status?: IntentStatus | undefined;
  reference?: string | undefined;
}

export interface Intents {
  /** Resolves once the intent is admitted. A denial throws `PolicyDeniedError`. */
  submit(agentId: string, intent: IntentInput | PayLink, options?: SubmitOptions): Promise<Intent>;
  /** Submits, then waits. Read the `status`: an admitted intent can still fail. */
  execute(
    agentId: string,
    intent: IntentInput | PayLink,
    options?: SubmitOptions & WaitOptions,
  ): Promise<Intent>;
  pay(
    agentId: string,
    payment: Payment | Omit<PayLink, 'type'>,
    options?: SubmitOptions & WaitOptions,
  ): Promise<Intent>;
  call(agentId: string, call: ContractCall, options?: SubmitOptions & WaitOptions): Promise<Intent>;
  /** For an owner: to the deployment’s treasury, whatever the agent’s status and limits. */
  withdraw(agentId: string, sum: Withdrawal, options?: SubmitOptions & WaitOptions): Promise<Intent>;
  /** For an owner: all that a deactivated agent holds goes to the treasury, and its account is removed. */
  close(agentId: string, options?: SubmitOptions & WaitOptions): Promise<Intent>;
  /**
   * Submits, unless a like payment is recent and `payAgainAfter` does not name it. It does not wait, and a
   * denial is the intent’s `status`.
   */
  payOnce(agentId: string, payment: PaymentOnce, options?: SubmitOptions): Promise<Placed>;
  /** The decision, and whether the ledger would refuse it: holds nothing, signs nothing. */
  check(agentId: string, intent: IntentInput | PayLink): Promise<Check>;
  get(id: string): Promise<Intent>;
  wait(id: string, options?: WaitOptions): Promise<Intent>;
  list(agentId: string, filter?: IntentFilter): List<Intent>;
  /** Of all the agents that the key can reach. */
  listAll(filter?: IntentFilter & { agentId?: string | undefined }): List<Intent>;
  cancel(id: string): Promise<Intent>;
  retry(id: string): Promise<Intent>;
  /** What a wallet or a device is to sign. Null while the intent’s lane is busy: ask again. */
  envelope(id: string): Promise<UnsignedEnvelope | null>;
  addSignature(id: string, envelopeXdr: string): Promise<Intent>;
}

export function intentsOf(send: Send): Intents {
  const post = async (path: string, body?: object): Promise<Intent> =>
    (await send<Intent>({ method: 'POST', path, body })).body;

  const run = async (
    path: string,
    body: unknown,
    options: SubmitOptions & WaitOptions = {},
  ): Promise<Intent> => {
    const { idempotencyKey = crypto.randomUUID() } = options;
    const { id } = await create<Intent>(send, path, body, { ...options, idempotencyKey });
    return waitForIntent(send, id, options).catch((error: unknown) => {
      // It was admitted, so no error from here on may pass for a payment that was not made.
      throw error instanceof WaitTimeoutError ? error : new UnknownOutcomeError(idempotencyKey, error);
    });
  };

  const execute: Intents['execute'] = async (agentId, intent, options) =>
    run(at`/v1/agents/${agentId}/intents`, intent, options);

  return {
    submit: async (agentId, intent, options) =>
      create(send, at`/v1/agents/${agentId}/intents`, intent, options),
    execute,
    pay: (agentId, payment, options) => execute(agentId, { ...payment, type: 'payment' }, options),
    call: (agentId, call, options) => execute(agentId, { ...call, type: 'contract_call' }, options),
    withdraw: async (agentId, sum, options) => run(at`/v1/agents/${agentId}/withdrawals`, sum, options),
    close: async (agentId, options) => run(at`/v1/agents/${agentId}/close`, undefined, options),
    payOnce: async (agentId, payment, options) =>
      create(send, at`/v1/agents/${agentId}/payments`, { type: 'payment', ...payment }, options),
    async check(agentId, body) {
      const path = at`/v1/agents/${agentId}/intents/check`;
      return (await send<Check>({ method: 'POST', path, body, effect: 'none' })).body;
    },
    get: async (id) => get(send, at`/v1/intents/${id}`),
    wait: (id, options) => waitForIntent(send, id, options),
    list: (agentId, filter) => list(send, at`/v1/agents/${agentId}/intents`, withTagList(filter)),
    listAll: (filter) => list(send, '/v1/intents', withTagList(filter)),
    cancel: async (id) => post(at`/v1/intents/${id}/cancel`),
    retry: async (id) => post(at`/v1/intents/${id}/retry`),
    async envelope(id) {
      const { status, body } = await send<UnsignedEnvelope>({
        method: 'POST',
        path: at`/v1/intents/${id}/envelope`,
      });
      return status === 202 ? null : body;
    },
    addSignature: async (id, envelopeXdr) => post(at`/v1/intents/${id}/signature`, { envelopeXdr }),
  };
}
