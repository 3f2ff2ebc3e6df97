import { Transaction } from '@stellar/stellar-sdk/base';
import type { SignedMessage } from '../../queue/messages.ts';
import { planOf } from '../../kinds/kinds.ts';
import { attachSignature } from '../../kinds/xdr/signatures.ts';
import { verifySignature } from '../../core/verify.ts';
import { addressOf } from '../../db/agents.ts';
import { failure, moveIntent } from '../status.ts';
import { stopOn } from '../stop.ts';
import { one } from '../../db/database.ts';
import type { IntentChanges } from '../../db/intents.ts';
import type { Attempt } from '../../db/schema/attempts.ts';
import { inGroup } from '../group-commit.ts';
import { liveAttemptOf, type Situation } from '../intent-state.ts';
import type { WorkerServices } from '../services.ts';
import type { UnitOfWork } from '../unit-of-work.ts';
import { headerFor } from './entry.ts';
import { payloadOfAttempt } from './sign.ts';
import { sandwichOf } from '../../kinds/partner.ts';
import { feeBump } from '../../kinds/xdr/sponsorship.ts';

// Gate 6, when the answer comes back.

/** A wallet's signature is already stored with its envelope. */
export type SignerAnswer =
  Extract<SignedMessage, { kind: 'signed' | 'refused' | 'noted' }> | { kind: 'wallet_signed' };

/** What a signed attempt adds to its own row and to its intent's, or why it cannot be sent. */
type Signed =
  | { attempt?: Pick<Attempt, 'signedXdr'>; intent?: IntentChanges }
  | { refusal: NonNullable<Attempt['refusal']> }
  | { noted: true };

/** The signatures that the attempt needs, by key, or null if one is missing or false. */
function verified(
  situation: Situation,
  attempt: Attempt,
  payload: string,
  answer: Exclude<SignerAnswer, { kind: 'refused' | 'noted' }>,
): Map<string, Buffer> | null {
  const agentAddress = addressOf(situation.agent);
  const onChannel = attempt.type === 'envelope' && attempt.source !== agentAddress;
  const given =
    answer.kind === 'signed'
      ? answer.signatures
      : [{ publicKey: agentAddress, signature: attempt.walletSignature ?? '' }];
  const signatures = new Map<string, Buffer>();
  const keys = onChannel ? [agentAddress, situation.channelKey] : [agentAddress];
  const { partner } = attempt;
  // In the signer's order, since a fee bump's hash covers them.
  if (partner && sandwichOf(planOf(situation.intent.intent), agentAddress, partner))
    keys.push(partner.address);
  for (const key of keys) {
    const signature = Buffer.from(
      given.find(({ publicKey }) => publicKey === key)?.signature ?? '',
      'base64',
    );
    if (key === null || !verifySignature(key, Buffer.from(payload, 'hex'), signature)) return null;
    signatures.set(key, signature);
  }
  return signatures;
}

/** What is sent. Null if the funder's signature is missing or false. */
function wrapped(signed: Transaction, { partner }: Attempt, answer: SignerAnswer): string | null {
  if (!partner?.paysFee) return signed.toXdr();
  const bump = feeBump(signed, partner.address);
  const signature = Buffer.from((answer.kind === 'signed' && answer.feeBump) || '', 'base64');
  if (!verifySignature(partner.address, Buffer.from(bump.hash()), signature)) return null;
  attachSignature(bump, partner.address, signature);
  return bump.toXdr();
}

async function assemble(
  services: WorkerServices,
  situation: Situation,
  attempt: Attempt,
  answer: SignerAnswer,
): Promise<Signed | null> {
  const { agent, intent } = situation;
  const payload = payloadOfAttempt(services, agent, { intent, attempt });
  if ('txHash' in answer && answer.txHash !== payload) return null;
  if (answer.kind === 'refused')
    return { refusal: { ...failure(`signer_${answer.code}`, answer.message), intentIds: answer.intentIds } };
  if (answer.kind === 'noted') return { noted: true };
  const signatures = verified(situation, attempt, payload, answer);
  const invalid = (): null => {
    services.log.error('signature_invalid', { intentId: intent.id, txHash: payload });
    return null;
  };
  if (!signatures) return invalid();
  if (attempt.type === 'entry') {
    const header = await headerFor(services, situation, attempt, one([...signatures.values()]));
    return header && ('code' in header ? { refusal: header } : { intent: header });
  }
  const transaction = new Transaction(attempt.xdr, services.config.networkPassphrase);
  for (const [key, signature] of signatures) attachSignature(transaction, key, signature);
  const signedXdr = wrapped(transaction, attempt, answer);
  if (signedXdr === null) return invalid();
  const paymentHeader = planOf(intent.intent).handover?.(intent.intentHash, signedXdr, attempt.source);
  return { attempt: { signedXdr }, intent: { paymentHeader: paymentHeader ?? null } };
}

/**
 * Returns the attempt if gate 7 should now have it. A refusal ends nothing: the signer may have signed a
 * copy of the request, so the reservations stay until the ledger proves the attempt dead.
 */
export async function acceptAnswer(
  services: WorkerServices,
  situation: Situation,
  answer: SignerAnswer,
): Promise<Attempt | null> {
  const { id, agentId, status } = situation.intent;
  const asked = status === 'signing' && liveAttemptOf(situation);
  const signed = asked && (await assemble(services, situation, asked, answer));
  if (!asked || !signed) return null;

  const accept = async (unit: UnitOfWork): Promise<Attempt | null> => {
    const { locked } = unit;
    const { intent, attempt } = locked.stateOf(id);
    if (intent.status !== 'signing' || attempt?.id !== asked.id) return null;
    if ('refusal' in signed) return locked.saveAttempt({ ...attempt, ...signed });
    // It may have been cancelled after the backup.
    if (locked.agent.unreconciledSince) return null;
    if ('noted' in signed) return locked.saveAttempt({ ...attempt, ...signed });
    if (stopOn(locked, intent.intent)) return null;
    for (const each of attempt.intentIds)
      await moveIntent(unit, locked.stateOf(each).intent, 'submitted', signed.intent);
    return locked.saveAttempt({ ...attempt, ...signed.attempt });
  };
  const step = async (unit: UnitOfWork): Promise<[Attempt | null, UnitOfWork]> => [await accept(unit), unit];
  const [accepted, { locked }] = await inGroup(services, agentId, [id, ...asked.intentIds], step, {
    sending: true,
  });
  // A later step of the same transaction may have given it up.
  return liveAttemptOf(locked.stateOf(id)) && accepted;
}
