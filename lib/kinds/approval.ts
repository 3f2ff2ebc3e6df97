import * as z from 'zod';
import { accountIdSchema } from '../core/address.ts';
import { type BoundIntent, intentHash, payerOf } from './bound.ts';
import { planOf, wordsOf } from './kinds.ts';
import type { AgentIntent } from './schema.ts';

export const approvalSignatureSchema = z.discriminatedUnion('type', [
  z.strictObject({
    type: z.literal('stellar'),
    publicKey: accountIdSchema,
    signature: z.base64().max(88).describe('SEP-53, over the approval’s message.'),
  }),
  z.strictObject({
    type: z.literal('passkey'),
    publicKey: z.base64url().max(200).describe('SPKI, of a P-256 or Ed25519 key.'),
    authenticatorData: z.base64url().max(1000),
    clientDataJSON: z
      .base64url()
      .max(2000)
      .describe('Its challenge is the SHA-256 of the approval’s message.'),
    signature: z.base64url().max(200),
  }),
]);
export type ApprovalSignature = z.output<typeof approvalSignatureSchema>;

/** A key as a deployment pins it: `G…`, or `passkey:` and its SPKI. */
export const pinOf = ({ type, publicKey }: Pick<ApprovalSignature, 'type' | 'publicKey'>): string =>
  type === 'passkey' ? `passkey:${publicKey}` : publicKey;

/** Who must sign for a large payment. It comes from the deployment, out of the database's reach. */
export interface PinnedApprovers {
  /** Each key's person. One person may have several keys, and counts once. */
  people: ReadonlyMap<string, string>;
  quorum: number;
  /** Stroops, by asset. Every payment of an asset that is not listed needs signatures. */
  from: ReadonlyMap<string, bigint>;
  /** The dashboard's origin, where passkeys sign. */
  origin: string | undefined;
}

/** Of stroops by asset: one payment's, or a batch's. */
export const drawsNeedSignatures = (
  pinned: PinnedApprovers | null | undefined,
  draws: ReadonlyMap<string, bigint>,
): pinned is PinnedApprovers =>
  !!pinned && [...draws].some(([asset, stroops]) => stroops >= (pinned.from.get(asset) ?? 0n));

export const needsSignedApproval = (
  pinned: PinnedApprovers | null | undefined,
  intent: AgentIntent,
): pinned is PinnedApprovers => drawsNeedSignatures(pinned, planOf(intent).draws);

/** Time for an approval given at the last moment to reach the signer. */
const GRACE_MS = 3_600_000;

export const validUntil = (approvalExpiresAt: Date): string =>
  new Date(approvalExpiresAt.getTime() + GRACE_MS).toISOString();

/** What an approver signs. */
export const approvalMessage = (bound: BoundIntent, until: string): string =>
  [
    'Purser approval',
    ...wordsOf(bound.intent).approval,
    `From: ${payerOf(bound)}`,
    `Network: ${bound.network}`,
    `Valid until: ${until}`,
    `Intent hash: ${intentHash(bound)}`,
  ].join('\n');
