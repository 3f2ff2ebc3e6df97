import { type List, list } from './paging.ts';
import { at, create, get, remove, type Send, type SubmitOptions } from './transport.ts';
import type { NewSchedule, Schedule } from './types.ts';

export interface Schedules {
  create(agentId: string, schedule: NewSchedule, options?: SubmitOptions): Promise<Schedule>;
  list(agentId: string): List<Schedule>;
  get(id: string): Promise<Schedule>;
  cancel(id: string): Promise<void>;
}

export const schedulesOf = (send: Send): Schedules => ({
  create: async (agentId, body, options) => create(send, at`/v1/agents/${agentId}/schedules`, body, options),
  list: (agentId) => list(send, at`/v1/agents/${agentId}/schedules`),
  get: async (id) => get(send, at`/v1/schedules/${id}`),
  cancel: async (id) => remove(send, at`/v1/schedules/${id}`),
});
