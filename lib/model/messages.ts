import * as z from 'zod';
import { assetSchema } from '../core/asset.ts';
import { MAX_COUNT, MAX_LENGTH } from '../core/patterns.ts';
import { idSchema, labelSchema, nameSchema, textSchema } from '../core/text.ts';
import { PLAN_ERROR_CODES } from './failure.ts';
import { personaSchema } from './guard/configuration.ts';
import { cleanOutput } from './guard/output.ts';
import { proposalsSchema } from './proposals.ts';

/** Every SQS queue and emulator takes this much. It leaves 56 KiB beside the largest request body. */
export const MAX_MESSAGE_BYTES = 256 * 1024;

const v = z.literal(1);

/** The text is kept whole here: the guard cuts it, and tells the model that it did. */
const contextItemSchema = z.strictObject({
  source: labelSchema(MAX_LENGTH.source).describe('Where the text came from, such as "email"'),
  text: textSchema(MAX_MESSAGE_BYTES).describe('Untrusted. The model sees the first 40,000 characters.'),
});
export type ContextItem = z.output<typeof contextItemSchema>;

/** What a caller sends. */
export const instructionSchema = z.strictObject({
  instruction: labelSchema(MAX_LENGTH.instruction).describe('The caller’s own words'),
  context: z.array(contextItemSchema).max(MAX_COUNT.contextItems).default([]),
});

const historyText = z.string().max(MAX_LENGTH.historyText);

/** To the planner. `buildPlanRequest` makes one that fits a message. */
export const planRequestSchema = z.object({
  v,
  instructionId: idSchema,
  ...instructionSchema.shape,
  persona: personaSchema.nullable(),
  payeeNames: z.array(nameSchema).max(MAX_COUNT.payeeNames),
  allowedAssets: z.array(assetSchema).max(MAX_COUNT.assets),
  history: z
    .array(z.object({ instruction: historyText, message: historyText.nullable() }))
    .max(MAX_COUNT.history),
});
export type PlanRequest = z.output<typeof planRequestSchema>;

const modelText = z.string().transform((text) => cleanOutput(text));

/** From the planner, which is not trusted: parsing cleans its text again. */
export const planReplySchema = z.discriminatedUnion('kind', [
  z.object({
    v,
    kind: z.literal('planned'),
    instructionId: idSchema,
    proposals: proposalsSchema,
    message: modelText,
  }),
  z.object({
    v,
    kind: z.literal('failed'),
    instructionId: idSchema,
    code: z.enum(PLAN_ERROR_CODES),
    message: modelText,
  }),
]);
export type PlanReply = z.output<typeof planReplySchema>;
