import * as z from 'zod';
import { hashOf } from '../core/hash.ts';
import { failureSchema, INTENT_STATUSES, simulationSchema } from '../core/status.ts';
import { assertNoSecrets } from '../core/secrets.ts';
import { decisionSchema } from '../policy/decision.ts';

export const DEPLOYMENT_CHAIN = 'deployment';

export const actorSchema = z.object({
  role: z.enum(['agent', 'approver', 'owner', 'operator', 'system']),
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

/** What the writer of a record supplies; the chain adds the rest. */
export type ActivityEvent = Omit<
  ActivityRecord,
  'sequence' | 'agentId' | 'ownerId' | 'actor' | 'time' | 'previousHash' | 'hash'
>;

export interface ChainEnd {
  chainLength: number;
  chainHead: string | null;
}

export const recordHash = (record: Omit<ActivityRecord, 'hash'>): string =>
  hashOf('purser/activity/1', { ...record, hash: undefined });

/** Makes the record that follows `end`, and moves `end` past it. */
export function extendChain(
  end: ChainEnd,
  content: Omit<ActivityRecord, 'sequence' | 'previousHash' | 'hash'>,
): ActivityRecord {
  assertNoSecrets(content);
  const unsealed = { ...content, sequence: end.chainLength + 1, previousHash: end.chainHead };
  const record = { ...unsealed, hash: recordHash(unsealed) };
  end.chainLength = record.sequence;
  end.chainHead = record.hash;
  return record;
}
