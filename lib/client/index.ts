import { type Agents, agentsOf, type Policies, policiesOf } from './agents.ts';
import { type Batches, batchesOf } from './batches.ts';
import { type Books, booksOf } from './books.ts';
import { type Budgets, budgetsOf, type Tasks, tasksOf } from './budgets.ts';
import { type Contracts, contractsOf } from './contracts.ts';
import { type Instructions, instructionsOf } from './instructions.ts';
import { type Intents, intentsOf } from './intents.ts';
import { type Lanes, lanesOf, type Operator, operatorOf } from './operator.ts';
import {
  type Approvals,
  approvalsOf,
  type Keys,
  keysOf,
  type People,
  peopleOf,
  type Sessions,
  sessionsOf,
} from './people.ts';
import { type Reports, reportsOf } from './reports.ts';
import { type Schedules, schedulesOf } from './schedules.ts';
import { type TopUps, topUpsOf } from './top-ups.ts';
import { type ClientOptions, createSend, get } from './transport.ts';
import type { Identity } from './types.ts';
import { type Webhooks, webhooksOf } from './webhooks.ts';
import { type PayingFetch, payingFetchOf, type PayingFetchOptions } from './x402.ts';

export {
  ApiError,
  DuplicateReferenceError,
  PaidRequestError,
  PolicyDeniedError,
  PurserError,
  UnknownOutcomeError,
  UnreachableError,
  WaitTimeoutError,
  X402Error,
  type X402Problem,
} from './errors.ts';
export type { List, Page, PageOptions } from './paging.ts';
export type * from './types.ts';
export type * from './batches.ts';
export type * from './books.ts';
export type * from './budgets.ts';
export type * from './contracts.ts';
export type * from './reports.ts';
export type * from './top-ups.ts';
export type { SubmitOptions } from './transport.ts';
export type { WaitOptions } from './wait.ts';
export type { PaidResponse, Purchase } from './x402.ts';
export type { ClientOptions, PayingFetch, PayingFetchOptions };

export interface PurserClient {
  health(): Promise<{ status: 'ok' | 'held'; reason?: string }>;
  me(): Promise<Identity>;
  /** A `fetch` that pays a seller’s 402 by x402 or MPP, as this agent. Keep it: it remembers the sellers’ first quotes. */
  payingFetch(agentId: string, options?: PayingFetchOptions): PayingFetch;
  agents: Agents;
  policies: Policies;
  budgets: Budgets;
  tasks: Tasks;
  intents: Intents;
  batches: Batches;
  instructions: Instructions;
  schedules: Schedules;
  topUps: TopUps;
  webhooks: Webhooks;
  approvals: Approvals;
  keys: Keys;
  people: People;
  sessions: Sessions;
  operator: Operator;
  lanes: Lanes;
  books: Books;
  reports: Reports;
  contracts: Contracts;
}

/**
 * ```ts
 * const purser = createClient({ url, apiKey });
 * const { status } = await purser.intents.pay(agentId, { destination: 'hosting', asset: 'XLM', amount: '12.5' });
 * ```
 */
export function createClient(options: ClientOptions): PurserClient {
  const send = createSend(options);
  const intents = intentsOf(send);
  return {
    health: () => get(send, '/health'),
    me: () => get(send, '/v1/me'),
    payingFetch: (agentId, settings) => payingFetchOf(intents, agentId, settings),
    agents: agentsOf(send),
    policies: policiesOf(send),
    budgets: budgetsOf(send),
    tasks: tasksOf(send),
    intents,
    batches: batchesOf(send),
    instructions: instructionsOf(send),
    schedules: schedulesOf(send),
    topUps: topUpsOf(send),
    webhooks: webhooksOf(send),
    approvals: approvalsOf(send),
    keys: keysOf(send),
    people: peopleOf(send),
    sessions: sessionsOf(send),
    operator: operatorOf(send),
    lanes: lanesOf(send),
    books: booksOf(send),
    reports: reportsOf(send),
    contracts: contractsOf(send),
  };
}
