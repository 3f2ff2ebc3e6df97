import * as z from 'zod';
import { failureSchema } from '../core/status.ts';
import { approvalSignatureSchema } from '../kinds/approval.ts';
import { MAX_LENGTH } from '../core/patterns.ts';
import { hashSchema, idSchema, labelSchema, textSchema } from '../core/text.ts';
import { INTENT_TYPES, SYSTEM_TYPES } from '../kinds/schema.ts';
import { batchReviewSchema, batchSummarySchema } from './batches.ts';
import { wouldFailSchema, storedIntentSchema } from './intents.ts';
import { time } from './time.ts';
import { pageQuery } from './pages.ts';

export const APPROVAL_STATUSES = ['pending', 'approved', 'rejected', 'expired', 'cancelled'] as const;
export type ApprovalStatus = (typeof APPROVAL_STATUSES)[number];

export const approvalViewSchema = z.lazy(() =>
  z.object({
    id: z.string(),
    agentId: z.string(),
    agentAddress: z.string().nullable().describe('The agent’s own account, which the intent’s hash covers.'),
    ownerId: z.string(),
    intentId: z.string().describe('The intent’s id, or the batch’s.'),
    intentHash: z.string(),
    intent: storedIntentSchema
      .unwrap()
      .extend({ type: z.enum([...INTENT_TYPES, ...SYSTEM_TYPES, 'batch']) })
      .describe('For a batch, its reason and reference and, if it has one asset, that and the total.'),
    batchId: z.string().optional(),
    batch: batchSummarySchema.optional(),
    review: batchReviewSchema.optional().describe('When one pending approval of a batch is read.'),
    status: z.enum(APPROVAL_STATUSES),
    required: z.int(),
    votes: z.array(
      z.object({
        subject: z.string(),
        decision: z.enum(['approve', 'reject']),
        comment: z.string().optional(),
        signedBy: z.string().optional(),
        at: time,
      }),
    ),
    message: z.string().describe('What a signed approval signs.'),
    signatureRequired: z.boolean(),
    wouldFail: wouldFailSchema
      .optional()
      .describe('When one pending approval is read: why it would fail now, as in a check.'),
    risks: z
      .array(failureSchema)
      .optional()
      .describe('When one pending approval is read: what to look at twice, such as a look-alike address.'),
    reasons: z
      .array(failureSchema)
      .optional()
      .describe('When one pending approval is read: every rule that asks for a person.'),
    expiresAt: time,
    createdAt: time,
  }),
);
export type ApprovalView = z.output<typeof approvalViewSchema>;

export const approvalQuery = pageQuery.extend({
  agentId: idSchema.optional(),
  intentId: idSchema.optional(),
  reference: labelSchema(MAX_LENGTH.reference).optional(),
  status: z.enum(APPROVAL_STATUSES).optional(),
});

export const approveSchema = z.strictObject({
  intentHash: hashSchema,
  signature: approvalSignatureSchema.optional(),
});

export const rejectSchema = z.strictObject({ comment: textSchema(MAX_LENGTH.comment).optional() });
