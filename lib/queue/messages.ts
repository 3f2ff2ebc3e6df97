import * as z from 'zod';
import { accountIdSchema } from '../core/address.ts';
import { approvalSignatureSchema } from '../kinds/approval.ts';
import { oldKeysSchema } from '../kinds/recovery-signer.ts';
import { resolvedIntentSchema } from '../kinds/schema.ts';
import { hashSchema, idSchema } from '../core/text.ts';

const v = z.literal(1);
const MAX_APPROVAL_SIGNATURES = 20;
const MAX_SEQUENCE = 2n ** 63n - 1n;
const MAX_ENVELOPE_LENGTH = 131_072;

/** Whose key: one agent's, or the one that signs for every channel account. */
export const keyOwnerSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('managed'), agentId: idSchema }),
  z.object({ kind: z.literal('testnet'), agentId: idSchema }),
  z.object({ kind: z.literal('channels') }),
]);
export type KeyOwner = z.output<typeof keyOwnerSchema>;

/** Whose money an agent's key will hold, and whether the deployment has other owners. */
const heldForSchema = z.object({ ownerId: idSchema, amongOthers: z.boolean() });
export type HeldFor = z.output<typeof heldForSchema>;

/** To the pipeline. */
export const workMessageSchema = z.discriminatedUnion('kind', [
  z.object({ v, kind: z.literal('intent'), intentId: idSchema }),
  z.object({ v, kind: z.literal('wallet_signed'), intentId: idSchema }),
  z.object({ v, kind: z.literal('agent'), agentId: idSchema }),
  z.object({ v, kind: z.literal('channels') }),
  z.object({ v, kind: z.literal('follow') }),
  z.object({ v, kind: z.literal('old_keys'), address: accountIdSchema }),
]);
export type WorkMessage = z.output<typeof workMessageSchema>;

const signing = {
  v,
  network: z.string().max(200),
  agentId: idSchema,
  agentAddress: accountIdSchema,
  signer: z.enum(['managed', 'testnet']),
  intentId: idSchema,
  intent: resolvedIntentSchema,
  intentHash: hashSchema,
  /** Of the envelope, or of the auth entry's preimage. The answer repeats it. */
  txHash: hashSchema,
  approval: z
    .object({
      validUntil: z.iso.datetime(),
      signatures: z.array(approvalSignatureSchema).max(MAX_APPROVAL_SIGNATURES),
    })
    .optional(),
};

/** To the signer. */
export const signMessageSchema = z.discriminatedUnion('kind', [
  z
    .object({ v, kind: z.literal('create_key'), owner: keyOwnerSchema, heldFor: heldForSchema.optional() })
    .refine(({ owner, heldFor }) => owner.kind === 'channels' || heldFor !== undefined),
  z.object({ ...signing, kind: z.literal('sign'), envelopeXdr: z.base64().max(MAX_ENVELOPE_LENGTH) }),
  z.object({ ...signing, kind: z.literal('authorise'), expiresAtLedger: z.uint32() }),
  z.object({
    v,
    kind: z.literal('rekey_channel'),
    network: signing.network,
    address: accountIdSchema,
    /** The channel's present sequence number. */
    sequence: z.string().refine((text) => /^\d{1,19}$/.test(text) && BigInt(text) < MAX_SEQUENCE),
    signer: accountIdSchema.optional(),
    weight: z.int().min(1).max(255),
    replaces: oldKeysSchema,
  }),
]);
export type SignMessage = z.output<typeof signMessageSchema>;
export type SignRequest = Extract<SignMessage, { kind: 'sign' }>;
export type AuthoriseRequest = Extract<SignMessage, { kind: 'authorise' }>;
export type RekeyRequest = Extract<SignMessage, { kind: 'rekey_channel' }>;
/** What both ask alike. */
export type SigningRequest = Omit<SignRequest, 'kind' | 'envelopeXdr'>;

const refusal = { code: idSchema, message: z.string().max(1000) };

/** From the signer. */
export const signedMessageSchema = z.discriminatedUnion('kind', [
  z.object({ v, kind: z.literal('key'), owner: keyOwnerSchema, address: accountIdSchema }),
  z.object({ v, kind: z.literal('key_refused'), owner: keyOwnerSchema, ...refusal }),
  z.object({
    v,
    kind: z.literal('signed'),
    intentId: idSchema,
    txHash: hashSchema,
    signatures: z.array(z.object({ publicKey: accountIdSchema, signature: z.base64().max(88) })).max(2),
  }),
  z.object({ v, kind: z.literal('refused'), intentId: idSchema, txHash: hashSchema, ...refusal }),
  z.object({
    v,
    kind: z.literal('channel_rekeying'),
    address: accountIdSchema,
    envelopeXdr: z.base64().max(MAX_ENVELOPE_LENGTH),
  }),
]);
export type SignedMessage = z.output<typeof signedMessageSchema>;
