import { type ApprovalSignature, approvalMessage, validUntil } from '../../kinds/approval.ts';
import { Refusal } from '../../core/refusal.ts';
import { isSignedBy, pinnedSigners } from '../../signer/approval-signature.ts';
import { addressOf } from '../../db/agents.ts';
import type { Agent } from '../../db/schema/agents.ts';
import type { ApprovalRecord } from '../../db/schema/approvals.ts';
import { batchApprovalMessage } from '../../kinds/batch.ts';
import { type Asked, type Content, needsSignatures } from './asked.ts';
import type { UnitOfWork } from '../unit-of-work.ts';
import type { PipelineConfig } from '../services.ts';

// The signer checks all of this again. It is checked here so that a person hears of a problem at once.

export function messageToSign(
  config: PipelineConfig,
  agent: Pick<Agent, 'id' | 'address'>,
  asked: Content,
  { expiresAt }: Pick<ApprovalRecord, 'expiresAt'>,
): string {
  if ('head' in asked) return batchApprovalMessage(asked.head, validUntil(expiresAt));
  const bound = {
    network: config.networkPassphrase,
    agentId: agent.id,
    agentAddress: addressOf(agent),
    intentId: asked.id,
    intent: asked.intent,
  };
  return approvalMessage(bound, validUntil(expiresAt));
}

export const signaturesOf = ({ votes }: ApprovalRecord): ApprovalSignature[] =>
  votes.flatMap(({ signature }) => signature ?? []);

/** The policy's quorum, or the deployment's where that applies and is larger. */
export async function quorumFor({ locked, services }: UnitOfWork, asked: Asked): Promise<number> {
  const { approvers } = services.config;
  const { required } = (await locked.policy()).approvals;
  return Math.max(required, needsSignatures(approvers, asked) ? approvers.quorum : 0);
}

export function satisfiesSigner(
  { locked, services: { config } }: UnitOfWork,
  asked: Asked,
  approval: ApprovalRecord,
): boolean {
  if (!needsSignatures(config.approvers, asked)) return true;
  const people = pinnedSigners(
    config.approvers,
    messageToSign(config, locked.agent, asked, approval),
    signaturesOf(approval),
  );
  return people.size >= config.approvers.quorum && new Date(validUntil(approval.expiresAt)) > locked.now;
}

export function assertSignatureCounts(
  { locked, services: { config } }: UnitOfWork,
  asked: Asked,
  approval: ApprovalRecord,
  signature: ApprovalSignature | undefined,
): void {
  const message = messageToSign(config, locked.agent, asked, approval);
  if (signature && !isSignedBy(message, signature, config.approvers?.origin)) {
    throw new Refusal(
      400,
      'invalid_signature',
      'signature: is not that key’s signature of this approval’s message.',
    );
  }
  if (!needsSignatures(config.approvers, asked)) return;
  const signed = pinnedSigners(config.approvers, message, signaturesOf(approval));
  // Votes that only the policy's larger quorum asks for need no pinned key.
  if (signed.size >= config.approvers.quorum) return;
  const [person] = pinnedSigners(config.approvers, message, signature ? [signature] : []);
  if (person === undefined) {
    throw new Refusal(
      403,
      'signature_required',
      'signature: this amount needs one, by a key that the deployment pins.',
    );
  }
  if (signed.has(person)) {
    throw new Refusal(409, 'already_voted', 'That person has already signed this. It needs another.');
  }
}
