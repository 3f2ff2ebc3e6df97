import { at, create, get, type Send, type SubmitOptions } from './transport.ts';
import type { Instruction, NewInstruction } from './types.ts';
import { poll, type WaitOptions } from './wait.ts';

export interface Instructions {
  submit(agentId: string, instruction: NewInstruction, options?: SubmitOptions): Promise<Instruction>;
  get(id: string): Promise<Instruction>;
  /** Waits for the model. If the time runs out, the status is still `planning`. */
  wait(id: string, options?: Omit<WaitOptions, 'until'>): Promise<Instruction>;
  /** What a model proposed this intent from. */
  behind(intentId: string): Promise<Required<NewInstruction> & { id: string }>;
}

export const instructionsOf = (send: Send): Instructions => ({
  submit: async (agentId, body, options) =>
    create(send, at`/v1/agents/${agentId}/instructions`, body, options),
  get: async (id) => get(send, at`/v1/instructions/${id}`),
  wait: async (id, options = {}) =>
    poll<Instruction>(send, at`/v1/instructions/${id}`, ({ status }) => status !== 'planning', options),
  behind: async (intentId) => get(send, at`/v1/intents/${intentId}/instruction`),
});
