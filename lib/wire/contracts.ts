import * as z from 'zod';
import { failureSchema } from '../core/status.ts';
import { contractIdSchema } from '../core/address.ts';
import { hashSchema } from '../core/text.ts';
import { time } from './time.ts';

export const registryViewSchema = z.object({
  state: z.enum(['no_registry', 'unregistered', 'registered', 'tombstoned']),
  registry: z.string().nullable(),
  id: z.string().optional().describe('The agent’s id in the registry.'),
  registeredAt: time.optional(),
  tombstonedAt: time.optional(),
  latestAnchor: z
    .object({
      index: z.int(),
      head: z.string(),
      length: z.number(),
      policyHash: z.string(),
      anchoredAt: time,
      matches: z.boolean().describe('Whether the activity chain has that head at that length.'),
    })
    .optional(),
  pendingIntentId: z.string().optional(),
  obstacle: failureSchema.optional().describe('Why the next registration, anchor or tombstone waits.'),
});
export type RegistryView = z.output<typeof registryViewSchema>;

export const linkSchema = z.strictObject({
  contractAddress: contractIdSchema,
  wasmHash: hashSchema.optional().describe('The SHA-256 of the Wasm that the contract must run.'),
});
export type LinkInput = z.input<typeof linkSchema>;
