import * as z from 'zod';
import { accountIdSchema } from '../core/address.ts';
import { describeCall, everyCall } from './calls.ts';
import { type BoundIntent, intentHash, payerOf } from '../core/hash.ts';
import { isSystemIntent } from './system.ts';
import { drawsOf } from './outflow.ts';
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

export function needsSignedApproval(
  pinned: PinnedApprovers | null | undefined,
  intent: AgentIntent,
): pinned is PinnedApprovers {
  return (
    !!pinned && [...drawsOf(intent)].some(([asset, stroops]) => stroops >= (pinned.from.get(asset) ?? 0n))
  );
}

/** Time for an approval given at the last moment to reach the signer. */
const GRACE_MS = 3_600_000;

export const validUntil = (approvalExpiresAt: Date): string =>
  new Date(approvalExpiresAt.getTime() + GRACE_MS).toISOString();

/** In quotes and in ASCII, so that a memo cannot pose as another line of the message. */
const quote = (text: string): string =>
  JSON.stringify(text).replace(
    /[^ -~]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );

function summary(intent: AgentIntent): string[] {
  if (intent.type === 'trustline') return [`Trust: ${intent.asset}`, `Limit: ${intent.limit ?? 'none'}`];
  if (isSystemIntent(intent)) return [];
  if (intent.type === 'x402')
    return [`Pay: ${intent.amount} ${intent.asset}`, `To: ${intent.destination} (x402)`];
  if (intent.type === 'contract_call') {
    return [
      `Call: ${intent.contractId} ${quote(describeCall(intent))}`,
      ...everyCall(intent.authorises).map(({ moves, ...call }) =>
        moves
          ? `Authorise: ${moves.kind} ${moves.amount} ${moves.asset} to ${moves.destination}`
          : `Authorise: ${call.contractId} ${quote(describeCall(call))}`,
      ),
    ];
  }
  return [
    `Pay: ${intent.amount} ${intent.asset}`,
    `To: ${intent.destination}${intent.createAccount ? ' (created if missing)' : ''}`,
    `Memo: ${intent.memo ? `${intent.memo.type} ${quote(intent.memo.value)}` : 'none'}`,
  ];
}

/** What an approver signs. It holds only what will happen: no reason and no payee's name, which others wrote. */
export const approvalMessage = (bound: BoundIntent, until: string): string =>
  [
    'Purser approval',
    ...summary(bound.intent),
    `From: ${payerOf(bound)}`,
    `Network: ${bound.network}`,
    `Valid until: ${until}`,
    `Intent hash: ${intentHash(bound)}`,
  ].join('\n');
