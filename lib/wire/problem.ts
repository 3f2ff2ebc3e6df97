import * as z from 'zod';
import { denialSchema } from '../policy/decision.ts';
import { rowFaultSchema } from './batches.ts';

export const problemSchema = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  code: z.string(),
  detail: z.string(),
  rule: z.string().optional(),
  ...denialSchema.shape,
  intentId: z.string().optional(),
  rows: z.array(rowFaultSchema).optional().describe('For a batch: every row at fault.'),
  owners: z.array(z.string()).optional(),
  resourceId: z.string().optional(),
  retryAfterSeconds: z.int().optional(),
});
