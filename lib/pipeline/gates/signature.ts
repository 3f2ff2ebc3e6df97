import { Transaction } from '@stellar/stellar-sdk/base';
import { eq } from 'drizzle-orm';
import type { SignedMessage } from '../../queue/messages.ts';
import { attachSignature } from '../../kinds/xdr/signatures.ts';
import { verifySignature } from '../../core/verify.ts';
import { addressOf } from '../../db/agents.ts';
import { addSeconds } from '../../db/database.ts';
import { readDeployment } from '../../db/deployment.ts';
import { findLiveEnvelope } from '../../db/intents.ts';
import { type Envelope, envelopes, type StoredIntent } from '../../db/schema/intents.ts';
import { type UnitOfWork, changeIntent } from '../unit-of-work.ts';
import { SYSTEM, type WorkerServices } from '../services.ts';
import { failure, moveIntent } from '../status.ts';
import { stopOn } from '../stop.ts';
import type { Live } from './sign.ts';

// Gate 6, when the answer comes back.

/** A wallet's signature is already stored with its envelope. */
export type SignerAnswer = Extract<SignedMessage, { kind: 'signed' | 'refused' }> | { kind: 'wallet_signed' };
type Signatures = Extract<SignedMessage, { kind: 'signed' }>['signatures'];

/** The stored envelope with the signatures that it needs, or null if one is missing or false. */
function assemble(
  envelope: Envelope,
  passphrase: string,
  needed: (string | null)[],
  given: Signatures,
): string | null {
  const transaction = new Transaction(envelope.xdr, passphrase);
  for (const key of needed) {
    const signature = Buffer.from(
      given.find(({ publicKey }) => publicKey === key)?.signature ?? '',
      'base64',
    );
    if (key === null || !verifySignature(key, Buffer.from(envelope.hash, 'hex'), signature)) return null;
    attachSignature(transaction, key, signature);
  }
  return transaction.toXdr();
}

/**
 * Returns the envelope if the caller should now follow it. A refusal ends nothing: the signer may have
 * signed a copy of the request, so the hold stays until the ledger proves the envelope dead.
 */
export function acceptAnswer(
  services: WorkerServices,
  stored: StoredIntent,
  answer: SignerAnswer,
): Promise<Live | null> {
  const { config, log } = services;
  const accept = async (unit: UnitOfWork, intent: StoredIntent): Promise<Live | null> => {
    const { locked } = unit;
    const envelope = await findLiveEnvelope(locked.tx, intent.id);
    if (intent.status !== 'signing' || !envelope || ('txHash' in answer && answer.txHash !== envelope.hash))
      return null;
    const save = async (changes: Partial<Envelope>): Promise<Envelope> => {
      await locked.tx.update(envelopes).set(changes).where(eq(envelopes.hash, envelope.hash));
      return { ...envelope, ...changes };
    };

    if (answer.kind === 'refused') {
      await save({ refusal: failure(`signer_${answer.code}`, answer.message) });
      return null;
    }
    if (stopOn(locked, intent.intent)) return null;

    const agentAddress = addressOf(locked.agent);
    const needed =
      envelope.source === agentAddress
        ? [agentAddress]
        : [agentAddress, (await readDeployment(locked.tx)).channelKey];
    const given =
      answer.kind === 'signed'
        ? answer.signatures
        : [{ publicKey: agentAddress, signature: envelope.walletSignature ?? '' }];
    const signedXdr = assemble(envelope, config.networkPassphrase, needed, given);
    if (signedXdr === null) {
      log.error('signature_invalid', { intentId: intent.id, txHash: envelope.hash });
      return null;
    }
    const busyUntil = addSeconds(locked.now, config.claimSeconds);
    return {
      envelope: await save({ signedXdr }),
      intent: await moveIntent(unit, intent, 'submitted', { busyUntil }),
    };
  };
  return changeIntent(services, stored, SYSTEM, accept, { sending: true });
}
