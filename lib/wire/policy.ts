import * as z from 'zod';
import { INTENT_TYPES } from '../kinds/schema.ts';
import { policySchema } from '../policy/schema.ts';
import { decisionSchema } from '../policy/decision.ts';
import { intentViewSchema } from './intents.ts';

export const policyChangeViewSchema = z.object({
  id: z.string(),
  agentId: z.string(),
  policy: policySchema.optional(),
  capabilities: z.array(z.enum(INTENT_TYPES)).optional(),
  loosens: z.array(z.string()).describe('The fields that make it wait.'),
  requestedBy: z.string(),
  effectiveAt: z.string(),
  createdAt: z.string(),
});
export type PolicyChangeView = z.output<typeof policyChangeViewSchema>;

const MAX_REPLAYED = 10_000;
export const MAX_CHANGES_SHOWN = 200;

const replayedDecisionSchema = decisionSchema.omit({ policyVersion: true });

export const replayViewSchema = z.object({
  replayed: z.int(),
  truncated: z.boolean().describe('Older intents were left out, and count toward no total.'),
  changed: z.int(),
  data: z
    .array(
      intentViewSchema
        .unwrap()
        .pick({ id: true, intent: true, status: true, createdAt: true })
        .extend({
          was: replayedDecisionSchema.describe('What was decided at the time.'),
          inForce: replayedDecisionSchema.describe('What the policy in force would decide.'),
          would: replayedDecisionSchema.describe('What the draft would decide.'),
        }),
    )
    .describe(`The newest ${MAX_CHANGES_SHOWN} that changed.`),
});
export type ReplayView = z.output<typeof replayViewSchema>;

export const replayQuery = z.object({
  last: z.coerce.number().int().min(1).max(MAX_REPLAYED).default(MAX_REPLAYED),
});

export const payeeViewSchema = z.object({ name: z.string() });
