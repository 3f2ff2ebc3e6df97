import * as z from 'zod';
import { failureSchema } from '../core/status.ts';
import { time } from './time.ts';

export const instructionViewSchema = z.object({
  id: z.string(),
  agentId: z.string(),
  status: z.enum(['planning', 'done', 'failed']),
  intentIds: z.array(z.string()).describe('Each has its own outcome, which may be a denial.'),
  message: z.string().nullable().describe('The model’s own words: no proof of anything.'),
  error: failureSchema.nullable(),
  createdAt: time,
});
export type InstructionView = z.output<typeof instructionViewSchema>;

export const sourceViewSchema = z.object({
  id: z.string(),
  instruction: z.string(),
  context: z.array(z.object({ source: z.string(), text: z.string() })).describe('Untrusted text.'),
});
