import * as z from 'zod';
import { accountIdSchema } from '../core/address.ts';
import { approvalSignatureSchema } from '../kinds/approval.ts';
import { oldKeysSchema } from '../kinds/recovery-signer.ts';
import { hashOf } from '../core/hash.ts';
import { type AgentIntent, resolvedIntentSchema } from '../kinds/schema.ts';
import { hashSchema, idSchema } from '../core/text.ts';
import { batchHeadSchema, batchProofSchema } from '../kinds/batch.ts';
import { MAX_OPERATIONS } from '../kinds/pack.ts';
import { partnerSchema } from '../kinds/partner.ts';

const v = z.literal(1);
const MAX_APPROVAL_SIGNATURES = 20;
const MAX_SEQUENCE = 2n ** 63n - 1n;
const MAX_ENVELOPE_LENGTH = 131_072;
export const MAX_RECALLED = 100;
export const MAX_CLAIMS = 102;
/** For one intent, on all its pairs. */
export const MAX_SIGNINGS = 200;

/** Whose key: one agent's, or the one that signs for every channel account. */
const keyOwnerSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('managed'), agentId: idSchema }),
  z.object({ kind: z.literal('testnet'), agentId: idSchema }),
  z.object({ kind: z.literal('channels') }),
]);
export type KeyOwner = z.output<typeof keyOwnerSchema>;

/** Whose money an agent's key will hold, whether the deployment has other owners, and its funder. */
const heldForSchema = z.object({
  ownerId: idSchema,
  amongOthers: z.boolean(),
  fundedBy: idSchema.optional(),
});
export type HeldFor = z.output<typeof heldForSchema>;

/** The token that a database shares with the signer's memory. A restored one has a token that the memory has left behind. */
export const beatSchema = z.object({
  /** Which database: the id of its first agent. */
  books: idSchema,
  token: idSchema,
  /** What the memory was last known to hold. */
  previous: idSchema.nullable(),
});
export type Beat = z.output<typeof beatSchema>;

/** What the signer remembers of one envelope or auth entry that it agreed to, for one intent. */
const signingSchema = z.object({
  agentId: idSchema,
  intentId: idSchema,
  attemptId: hashSchema,
  txHash: hashSchema,
  /** `SOURCE/SEQUENCE`, or `entry/LAST_LEDGER`. Of all that is signed for one, at most one can succeed. */
  pair: z.string().max(100),
  /** The envelope's own sequence number, where it bumps its source to that of the pair. */
  sequence: z.string().max(19).optional(),
  /** The transaction is also for other intents. */
  packed: z.literal(true).optional(),
  bid: z.string().regex(/^\d{1,19}$/),
  /** The hash of what the intent asks, which a repeat of its request shares. */
  content: hashSchema,
  at: z.int(),
});
export type Signing = z.output<typeof signingSchema>;

export const contentOf = (intent: AgentIntent): string => hashOf('purser/content/1', intent);

const intentRefs = z.array(z.object({ intentId: idSchema, intentHash: hashSchema })).max(MAX_RECALLED);

/** To the pipeline. */
export const workMessageSchema = z.discriminatedUnion('kind', [
  z.object({ v, kind: z.literal('intent'), intentId: idSchema }),
  z.object({ v, kind: z.literal('wallet_signed'), intentId: idSchema }),
  z.object({ v, kind: z.literal('agent'), agentId: idSchema }),
  z.object({ v, kind: z.literal('channels') }),
  z.object({ v, kind: z.literal('follow') }),
  z.object({ v, kind: z.literal('witness') }),
  z.object({ v, kind: z.literal('recall'), intents: intentRefs }),
  z.object({ v, kind: z.literal('old_keys'), address: accountIdSchema }),
]);
export type WorkMessage = z.output<typeof workMessageSchema>;

const member = {
  intentId: idSchema,
  intent: resolvedIntentSchema,
  intentHash: hashSchema,
  /** Hashes of its idempotency key and reference. One intent has each, until a request replaces it. */
  claims: z.array(hashSchema).max(MAX_CLAIMS).optional(),
};

const signing = {
  v,
  network: z.string().max(200),
  agentId: idSchema,
  agentAddress: accountIdSchema,
  signer: z.enum(['managed', 'testnet']),
  ...member,
  /** Of the envelope, or of the auth entry's preimage. The answer repeats it. */
  txHash: hashSchema,
  approval: z
    .object({
      validUntil: z.iso.datetime(),
      signatures: z.array(approvalSignatureSchema).max(MAX_APPROVAL_SIGNATURES),
    })
    .optional(),
  /** The rest of its pack, for an envelope that the signer signs. */
  riders: z
    .array(z.object(member))
    .max(MAX_OPERATIONS - 1)
    .optional(),
  /** Where the approval is a batch's: the pack's places in it, with their proof. */
  batch: z
    .object({ head: batchHeadSchema, places: z.array(z.int()).max(MAX_OPERATIONS), proof: batchProofSchema })
    .optional(),
  beat: beatSchema.optional(),
  /** The hashes of what was signed before, for it or for a holder of its claims, and is known not to have paid. */
  replaces: z.array(hashSchema).max(MAX_SIGNINGS).optional(),
};

/** To the signer. */
export const signMessageSchema = z.discriminatedUnion('kind', [
  z
    .object({ v, kind: z.literal('create_key'), owner: keyOwnerSchema, heldFor: heldForSchema.optional() })
    .refine(({ owner, heldFor }) => owner.kind === 'channels' || heldFor !== undefined),
  z.object({
    ...signing,
    kind: z.literal('sign'),
    envelopeXdr: z.base64().max(MAX_ENVELOPE_LENGTH),
    partner: partnerSchema.optional(),
  }),
  z.object({ ...signing, kind: z.literal('authorise'), expiresAtLedger: z.uint32() }),
  // A person signs this envelope. The signer is only its witness.
  z.object({ ...signing, kind: z.literal('note'), pair: signingSchema.shape.pair }).omit({ signer: true }),
  z.object({ v, kind: z.literal('beat'), beat: beatSchema }),
  z.object({ v, kind: z.literal('recall'), intents: intentRefs }),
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
export type NoteRequest = Extract<SignMessage, { kind: 'note' }>;
export type RekeyRequest = Extract<SignMessage, { kind: 'rekey_channel' }>;
/** What both ask alike. */
export type SigningRequest = Omit<SignRequest, 'kind' | 'envelopeXdr'>;

/** The request as each intent of its pack would make it. */
export const membersOf = <Request extends Pick<SigningRequest, 'riders'>>(request: Request): Request[] => [
  request,
  ...(request.riders ?? []).map((rider) => ({ ...request, claims: undefined, ...rider })),
];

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
    signatures: z.array(z.object({ publicKey: accountIdSchema, signature: z.base64().max(88) })).max(3),
    /** The funder's signature, over the fee bump. */
    feeBump: z.base64().max(88).optional(),
  }),
  z.object({
    v,
    kind: z.literal('refused'),
    intentId: idSchema,
    txHash: hashSchema,
    ...refusal,
    /** Those of a pack that are at fault. Without it, all are. */
    intentIds: z.array(idSchema).optional(),
  }),
  z.object({ v, kind: z.literal('noted'), intentId: idSchema, txHash: hashSchema }),
  // It has not signed, because of these.
  z.object({
    v,
    kind: z.literal('signed_before'),
    intentId: idSchema,
    txHash: hashSchema,
    signings: z.array(signingSchema),
    /** The same for others of its pack. */
    others: z.array(z.object({ intentId: idSchema, signings: z.array(signingSchema) })).optional(),
  }),
  z.object({ v, kind: z.literal('recalled'), intentId: idSchema, signings: z.array(signingSchema) }),
  z.object({
    v,
    kind: z.literal('beat'),
    beat: beatSchema,
    /** The memory's token. */
    kept: idSchema.nullable(),
    /** The last attempts that it agreed to. */
    lastAttemptIds: z.array(hashSchema).optional(),
    /** Set if it answers a request, which was not signed. */
    intentId: idSchema.optional(),
  }),
  z.object({
    v,
    kind: z.literal('channel_rekeying'),
    address: accountIdSchema,
    envelopeXdr: z.base64().max(MAX_ENVELOPE_LENGTH),
  }),
]);
export type SignedMessage = z.output<typeof signedMessageSchema>;
