import type { NewTaskInput, SharedBudgetInput, SharedBudgetView, TaskView } from '../wire/index.ts';
import { type List, list } from './paging.ts';
import { at, create, get, put, remove, type Send, type SubmitOptions } from './transport.ts';
import type { WithApiKey } from './types.ts';

export type {
  LimitView as Limit,
  NewTaskInput as NewTask,
  SharedBudgetInput,
  SharedBudgetView as SharedBudget,
  TaskView as Task,
} from '../wire/index.ts';

export interface Budgets {
  /** Makes or replaces it. `pending` is set when the change has to wait. */
  put(name: string, budget: SharedBudgetInput): Promise<SharedBudgetView>;
  get(name: string): Promise<SharedBudgetView>;
  list(): List<SharedBudgetView>;
  delete(name: string): Promise<void>;
}

export const budgetsOf = (send: Send): Budgets => ({
  put: async (name, body) => put(send, at`/v1/budgets/${name}`, body),
  get: async (name) => get(send, at`/v1/budgets/${name}`),
  list: () => list(send, '/v1/budgets'),
  delete: async (name) => remove(send, at`/v1/budgets/${name}`),
});

export interface Tasks {
  /** Its `apiKey` is for the sub-agent. */
  start(agentId: string, task: NewTaskInput, options?: SubmitOptions): Promise<WithApiKey<TaskView>>;
  get(id: string): Promise<TaskView>;
  list(agentId: string): List<TaskView>;
  /** With those under it. Their waiting intents are cancelled. */
  end(id: string): Promise<void>;
}

export const tasksOf = (send: Send): Tasks => ({
  start: async (agentId, body, options) => create(send, at`/v1/agents/${agentId}/tasks`, body, options),
  get: async (id) => get(send, at`/v1/tasks/${id}`),
  list: (agentId) => list(send, at`/v1/agents/${agentId}/tasks`),
  end: async (id) => remove(send, at`/v1/tasks/${id}`),
});
