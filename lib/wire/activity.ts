import * as z from 'zod';
import { failureSchema, INTENT_STATUSES, simulationSchema } from '../core/status.ts';
import { decisionSchema } from '../policy/decision.ts';

const actorSchema = z.object({
  role: z.enum(['agent', 'approver', 'auditor', 'owner', 'operator', 'system']),
  subject: z.string(),
});
export type Actor = z.output<typeof actorSchema>;

export const activityRecordSchema = z.object({
  sequence: z.int(),
  agentId: z.string().nullable(),
  ownerId: z.string().nullable(),
  actor: actorSchema,
  event: z.string().describe('Such as "intent.confirmed" or "policy.changed".'),
  time: z.iso.datetime(),
  intentId: z.string().optional(),
  intent: z.record(z.string(), z.unknown()).optional(),
  intentHash: z.string().optional(),
  status: z.enum(INTENT_STATUSES).optional(),
  decision: decisionSchema.optional(),
  authorisation: z.enum(['none', 'automatic', 'pending', 'approved']).optional(),
  simulation: simulationSchema.nullable().optional(),
  txHash: z.string().nullable().optional(),
  error: failureSchema.nullable().optional(),
  details: z.record(z.string(), z.unknown()).optional(),
  previousHash: z.string().nullable(),
  hash: z.string(),
});
export type ActivityRecord = z.output<typeof activityRecordSchema>;
