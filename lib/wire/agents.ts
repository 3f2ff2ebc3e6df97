import * as z from 'zod';
import { failureSchema } from '../core/status.ts';
import { INTENT_TYPES } from '../kinds/schema.ts';
import { accountIdSchema } from '../core/address.ts';
import { tagListSchema, tagsSchema } from '../core/tags.ts';
import { idSchema, nameSchema } from '../core/text.ts';
import { personaSchema } from '../model/guard/configuration.ts';
import { policySchema } from '../policy/schema.ts';
import { pageQuery } from './pages.ts';
import { time } from './time.ts';

export const AGENT_STATUSES = ['provisioning', 'unfunded', 'active', 'paused', 'deactivated'] as const;
export type AgentStatus = (typeof AGENT_STATUSES)[number];

export const agentViewSchema = z.object({
  id: z.string(),
  ownerId: z.string(),
  name: z.string(),
  persona: z.string().nullable(),
  tags: z.record(z.string(), z.string()),
  stellarAddress: z.string().nullable(),
  contractAddress: z.string().optional().describe('The account contract that holds its funds.'),
  fundedBy: z.string().optional().describe('The agent that holds its reserves and pays its fees.'),
  capabilities: z.array(z.enum(INTENT_TYPES)),
  signer: z.string(),
  status: z.enum(AGENT_STATUSES),
  pause: failureSchema.nullable().describe('While it is paused: why.'),
  xlmNeeded: z.string().optional().describe('While unfunded: how much XLM to create its account with.'),
  error: failureSchema.optional().describe('Why its key could not be made.'),
  createdAt: time,
});
export type AgentView = z.output<typeof agentViewSchema>;

export const agentQuery = pageQuery.extend({ tag: tagListSchema.optional() });

const capabilitiesSchema = z.array(z.enum(INTENT_TYPES)).max(INTENT_TYPES.length);

export const newAgentSchema = z
  .strictObject({
    name: nameSchema,
    persona: personaSchema.optional(),
    tags: tagsSchema.optional().describe('For filters and reports.'),
    capabilities: capabilitiesSchema.default([...INTENT_TYPES]),
    policy: policySchema.prefault({}),
    signer: z.enum(['managed', 'testnet', 'wallet', 'hardware', 'contract']).default('managed'),
    stellarAddress: accountIdSchema.optional().describe('For a wallet or a hardware device: its account.'),
    fundedBy: idSchema
      .optional()
      .describe('Another agent, which holds its reserves and pays its fees. It then needs no XLM.'),
  })
  .refine(({ signer, fundedBy }) => fundedBy === undefined || signer === 'managed', {
    path: ['fundedBy'],
    error: 'works only when signer is "managed"',
  })
  .refine(
    ({ signer, stellarAddress }) =>
      (signer === 'wallet' || signer === 'hardware') === (stellarAddress !== undefined),
    {
      path: ['stellarAddress'],
      error: 'must be given when signer is "wallet" or "hardware", and only then',
    },
  );

export const agentChangesSchema = z.strictObject({
  name: nameSchema.optional(),
  persona: personaSchema.nullable().optional(),
  tags: tagsSchema.optional().describe('Replaces all its tags.'),
  capabilities: capabilitiesSchema.optional(),
  status: z.enum(['active', 'paused', 'deactivated']).optional(),
});

export const createdAgentSchema = agentViewSchema.extend({ apiKey: z.string().describe('Shown this once.') });
