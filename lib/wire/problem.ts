import * as z from 'zod';

export const problemSchema = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  code: z.string(),
  detail: z.string(),
  rule: z.string().optional(),
  intentId: z.string().optional(),
  owners: z.array(z.string()).optional(),
  resourceId: z.string().optional(),
  retryAfterSeconds: z.int().optional(),
});
