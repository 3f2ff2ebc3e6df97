import { MAX_LENGTH } from '../core/patterns.ts';
import { timingsSchema, waitSchema } from '../core/progress.ts';
import { failureSchema, INTENT_STATUSES, simulationSchema, untrustedValueSchema } from '../core/status.ts';
import { tagListSchema } from '../core/tags.ts';
import { idSchema, labelSchema } from '../core/text.ts';
import { authorisedCallSchema } from '../kinds/calls.ts';
import { contractValueSchema } from '../kinds/contract-value.ts';
import { INTENT_TYPES, SYSTEM_TYPES } from '../kinds/schema.ts';
import { decisionSchema } from '../policy/decision.ts';
import { pageQuery } from './pages.ts';
import { time } from './time.ts';
import * as z from 'zod';

// The large schemas are lazy: only the OpenAPI document reads them, and every cold start would build them.

export const wouldFailSchema = failureSchema
  .nullable()
  .describe(
    'Why it would fail if it were sent now. The codes ledger_unavailable and inconclusive mean that nobody can tell.',
  );

export const checkViewSchema = z.lazy(() =>
  decisionSchema.extend({
    message: z.string().optional().describe('Why it is denied. A denied intent is not simulated.'),
    wouldFail: wouldFailSchema,
    repeatOf: z
      .string()
      .optional()
      .describe('The recent intent that POST …/payments would answer with, paying nothing.'),
  }),
);
export type CheckView = z.output<typeof checkViewSchema>;

export const storedIntentSchema = z.lazy(() =>
  z.object({
    type: z.enum([...INTENT_TYPES, ...SYSTEM_TYPES]),
    asset: z.string().optional(),
    destination: z.string().optional(),
    payee: z.string().optional(),
    amount: z.string().optional(),
    memo: z.object({ type: z.enum(['text', 'id', 'hash', 'return']), value: z.string() }).optional(),
    createAccount: z.boolean().optional(),
    payWith: z.object({ asset: z.string(), max: z.string(), path: z.array(z.string()) }).optional(),
    account: z.string().optional().describe('The account contract that pays.'),
    limit: z.string().optional(),
    contractId: z.string().optional(),
    function: z.string().optional(),
    args: z.array(contractValueSchema).optional(),
    authorises: z.array(authorisedCallSchema).optional().describe('All that the agent’s signature covers.'),
    accepted: z.record(z.string(), z.unknown()).optional().describe('The seller’s offer that x402 takes.'),
    resource: z.string().optional(),
    echo: z.string().optional().describe('What the seller is handed back, as JSON in base64.'),
    currency: z.string().optional().describe('The token of an MPP charge.'),
    network: z.string().optional(),
    feePayer: z.boolean().optional().describe('The seller pays the network’s fee.'),
    expiresAt: time.optional(),
    header: z.string().optional().describe('The request header that takes an MPP charge’s paymentHeader.'),
    description: z.string().optional().describe('The seller’s own words.'),
    maxAmount: z.string().optional(),
    payTo: z.string().optional(),
    assets: z.array(z.string()).optional().describe('The trustlines that it opens, or that closing removes.'),
    agent: z.string().optional().describe('The agent whose account a sponsorship creates.'),
    address: z.string().optional().describe('That account.'),
    signer: z.string().optional(),
    replaces: z.array(z.string()).optional().describe('The old recovery keys that are removed.'),
    entries: z.array(z.string()).optional().describe('The ledger keys that upkeep extends or restores.'),
    extendTo: z.int().optional().describe('In ledgers from now. Absent when upkeep restores.'),
    entry: z.record(z.string(), z.unknown()).optional().describe('What goes into the registry.'),
    reason: z.string().optional(),
    reference: z.string().optional(),
    tags: z.record(z.string(), z.string()).optional(),
  }),
);

export const intentViewSchema = z.lazy(() =>
  z.object({
    id: z.string(),
    agentId: z.string(),
    intent: storedIntentSchema,
    intentHash: z.string(),
    status: z.enum(INTENT_STATUSES),
    decision: decisionSchema,
    approvalId: z.string().nullable(),
    batchId: z.string().optional(),
    batchIndex: z.int().optional().describe('Its place in its batch, from 0.'),
    simulation: simulationSchema.nullable(),
    txHash: z.string().nullable(),
    paymentHeader: z
      .string()
      .optional()
      .describe(
        'Until it is settled or expires: x402’s PAYMENT-SIGNATURE, or the value for MPP’s intent.header.',
      ),
    ledger: z.int().nullable(),
    fee: z.string().nullable(),
    cost: z.string().optional().describe('What a confirmed payment took of the asset in payWith.'),
    error: failureSchema.nullable().describe('Why it ended badly or, while it is queued, why it is waiting.'),
    untrustedValues: z.array(untrustedValueSchema).optional(),
    waitingFor: waitSchema.nullable().describe('Null once it has ended.'),
    timings: timingsSchema.describe(
      'Milliseconds in each stage that it has left behind, over all its tries.',
    ),
    requestId: z
      .string()
      .nullable()
      .describe('The X-Request-Id of the request that made it, as in the logs.'),
    createdAt: time,
    updatedAt: time,
  }),
);
export type IntentView = z.output<typeof intentViewSchema>;

export const envelopeToSignSchema = z.object({
  envelopeXdr: z.string(),
  txHash: z.string(),
  networkPassphrase: z.string(),
  expiresAt: z.iso.datetime(),
  sep7: z.string(),
});
export type EnvelopeToSign = z.output<typeof envelopeToSignSchema>;

export const intentQuery = pageQuery.extend({
  reference: labelSchema(MAX_LENGTH.reference).optional(),
  status: z.enum(INTENT_STATUSES).optional(),
  tag: tagListSchema.optional(),
});

export const allIntentsQuery = intentQuery.extend({ agentId: idSchema.optional() });

export const signedEnvelopeSchema = z.strictObject({ envelopeXdr: z.base64() });
