import * as z from 'zod';
import { memoSchema } from '../core/memo.ts';
import { idSchema, labelSchema, nameSchema } from '../core/text.ts';
import { SCOPES } from '../policy/decision.ts';
import { scopeLimitsSchema } from '../policy/schema.ts';
import { WINDOWS } from '../policy/windows.ts';
import { time } from './time.ts';

const MAX_TASK_SECONDS = 30 * 86_400;
const MAX_TASK_PAYEES = 100;
/** An `M…` address is the longest. */
const MAX_PAYEE_LENGTH = 69;

export const limitViewSchema = z.object({
  scope: z.enum(SCOPES),
  name: z.string().optional().describe('Of the payee, the shared budget or the task.'),
  asset: z.string(),
  window: z.enum(WINDOWS),
  limit: z.string(),
  spent: z.string().describe('In this window.'),
  held: z.string().describe('Reserved by intents that are not settled.'),
  remaining: z.string(),
  resetsAt: time.nullable().describe('When more is next free. Null for a total.'),
});
export type LimitView = z.output<typeof limitViewSchema>;

export const sharedBudgetSchema = z.strictObject({
  limits: scopeLimitsSchema.describe('An asset that it leaves out is not limited by it.'),
  parent: idSchema.nullable().default(null).describe('A budget that its payments draw on too.'),
});
export type SharedBudgetInput = z.input<typeof sharedBudgetSchema>;

const terms = { limits: scopeLimitsSchema, parent: z.string().nullable() };

const pendingTermsSchema = z.object({
  id: z.string().describe('DELETE /v1/policy-changes/:id cancels it.'),
  ...terms,
  loosens: z.array(z.string()).describe('The fields that make it wait.'),
  requestedBy: z.string(),
  effectiveAt: time,
});
export type PendingTerms = z.output<typeof pendingTermsSchema>;

export const sharedBudgetViewSchema = z.object({
  name: z.string(),
  ...terms,
  usage: z.array(limitViewSchema),
  pending: pendingTermsSchema.nullable().describe('A change that loosens it, while it waits.'),
  createdAt: time,
});
export type SharedBudgetView = z.output<typeof sharedBudgetViewSchema>;

export const newTaskSchema = z.strictObject({
  name: nameSchema,
  limits: scopeLimitsSchema
    .refine((limits) => Object.keys(limits).length > 0, 'must name an asset')
    .describe('An asset that it leaves out is denied.'),
  expiresInSeconds: z
    .int()
    .min(1)
    .max(MAX_TASK_SECONDS)
    .describe('It never outlasts the key that starts it.'),
  payees: z
    .array(labelSchema(MAX_PAYEE_LENGTH))
    .min(1)
    .max(MAX_TASK_PAYEES)
    .optional()
    .describe('Names or addresses. The default is all that its maker may pay.'),
});
export type NewTaskInput = z.input<typeof newTaskSchema>;
export type NewTask = z.output<typeof newTaskSchema>;

export const taskViewSchema = z.object({
  id: z.string(),
  agentId: z.string(),
  parentId: z.string().nullable(),
  name: z.string(),
  status: z.enum(['active', 'ended', 'expired', 'failed']),
  limits: scopeLimitsSchema,
  payees: z
    .array(z.object({ address: z.string(), name: z.string().optional(), memo: memoSchema.optional() }))
    .nullable(),
  usage: z.array(limitViewSchema).describe('With what the tasks under it have spent.'),
  expiresAt: time,
  endedAt: time.nullable(),
  createdAt: time,
});
export type TaskView = z.output<typeof taskViewSchema>;

export const startedTaskSchema = taskViewSchema.extend({ apiKey: z.string().describe('Shown this once.') });
