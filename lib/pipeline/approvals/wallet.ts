import { Transaction } from '@stellar/stellar-sdk/base';
import { Refusal } from '../../core/refusal.ts';
import { SignerRefusal } from '../../signer/signer.ts';
import { UserWalletSigner } from '../../signer/wallet.ts';
import { proveAddress, takeTurn } from '../wallet-address.ts';
import { simulatesAfresh } from '../gates/sign.ts';
import { type Services, SYSTEM } from '../services.ts';
import { failure, moveIntent, recordIntent } from '../status.ts';
import { assertNotStopped } from './not-stopped.ts';
import { awaitIntent, waitFor } from '../wait.ts';
import { hint } from '../wake.ts';
import type { Actor } from '../../db/chain.ts';
import { addressOf, personSigns } from '../../db/agents.ts';
import type { IntentRef } from '../../db/intents.ts';
import type { Envelope } from '../../db/schema/attempts.ts';
import type { StoredIntent } from '../../db/schema/intents.ts';
import { liveAttemptOf, readSituation, type Situation } from '../intent-state.ts';
import { changeIntent, isHeld, type UnitOfWork } from '../unit-of-work.ts';

// Intents of an agent whose key a person holds, in a wallet or a hardware device.

const BUILD_WAIT_SECONDS = 15;

export interface EnvelopeToSign {
  envelopeXdr: string;
  txHash: string;
  networkPassphrase: string;
  expiresAt: string;
  /** For a wallet that signs and submits by itself. Purser finds the transaction on the ledger. */
  sep7: string;
}

const notForSigning = ({ status, error }: StoredIntent): Refusal =>
  new Refusal(
    409,
    'wrong_status',
    `This intent is ${status}, and waits for no wallet’s signature. ${error?.message ?? ''}`.trim(),
  );

function assertMaySign({ locked }: UnitOfWork, intent: StoredIntent): void {
  if (!personSigns(locked.agent)) throw notForSigning(intent);
  assertNotStopped(locked, intent.intent);
}

function toSign(
  { xdr, id: hash, maxTime }: Envelope,
  address: string,
  networkPassphrase: string,
): EnvelopeToSign {
  const link = Object.entries({ xdr, pubkey: address, network_passphrase: networkPassphrase });
  return {
    envelopeXdr: xdr,
    txHash: hash,
    networkPassphrase,
    expiresAt: new Date(maxTime * 1000).toISOString(),
    sep7: `web+stellar:tx?${link.map(([name, value]) => `${name}=${encodeURIComponent(value)}`).join('&')}`,
  };
}

/** The person is ready: has the envelope built and simulated now. Null while an earlier one has the account. */
export async function prepareEnvelope(
  services: Services,
  ref: IntentRef,
  actor: Actor,
): Promise<EnvelopeToSign | null> {
  const { db, runtime, config } = services;
  const ask = (): Promise<StoredIntent> =>
    changeIntent(services, ref, actor, async (unit, intent) => {
      assertMaySign(unit, intent);
      if (intent.status !== 'awaiting_signature' || !(await takeTurn(unit.locked))) return intent;
      return moveIntent(unit, intent, 'queued', { signerReady: true, tries: 0, error: null });
    });
  const began = runtime.now();
  const hasItsTurn = ({ status }: StoredIntent): boolean => status !== 'awaiting_signature';
  const ready = await waitFor(runtime, BUILD_WAIT_SECONDS, await ask(), ask, hasItsTurn);
  const secondsLeft = BUILD_WAIT_SECONDS - (runtime.now() - began) / 1000;
  const intent = await awaitIntent(services, secondsLeft, ready, ({ status }) => status !== 'queued');
  if (intent.status === 'queued' || intent.status === 'awaiting_signature') return null;

  const look = (): Promise<Situation | undefined> => readSituation(db.sql, ref.id);
  const isAnswered = (now?: Situation): boolean =>
    now?.intent.status !== 'signing' || Boolean(now.attempt?.noted || now.attempt?.refusal);
  const waitLeft = Math.max(BUILD_WAIT_SECONDS - (runtime.now() - began) / 1000, 1);
  const situation = await waitFor(runtime, waitLeft, await look(), look, isAnswered);
  if (!isAnswered(situation)) return null;
  const envelope = situation && liveAttemptOf(situation);
  if (situation?.intent.status !== 'signing' || envelope?.type !== 'envelope' || envelope.refusal)
    throw notForSigning(situation?.intent ?? intent);
  if (ready.status === 'signing' && !(await simulatesAfresh(services, situation, envelope))) return null;
  return toSign(envelope, addressOf(situation.agent), config.networkPassphrase);
}

async function signatureFrom(
  envelope: Envelope,
  address: string,
  passphrase: string,
  signedXdr: string,
): Promise<string> {
  try {
    const signer = new UserWalletSigner(address, passphrase, async () => signedXdr);
    const { signatures } = await signer.sign(new Transaction(envelope.xdr, passphrase));
    return Buffer.concat(signatures.map(({ signature }) => signature.toBytes())).toString('base64');
  } catch (error) {
    throw error instanceof SignerRefusal
      ? new Refusal(400, error.code, `envelopeXdr: ${error.message}`)
      : error;
  }
}

/** Stores the signature. The pipeline function takes it from there, as it takes the signer's. */
export function acceptWalletSignature(
  services: Services,
  ref: IntentRef,
  actor: Actor,
  signedXdr: string,
): Promise<StoredIntent> {
  return changeIntent(services, ref, actor, async (unit, intent) => {
    const { locked } = unit;
    assertMaySign(unit, intent);
    const envelope = liveAttemptOf(locked.stateOf(intent.id));
    if (envelope?.type !== 'envelope') throw notForSigning(intent);
    const walletSignature = await signatureFrom(
      envelope,
      addressOf(locked.agent),
      services.config.networkPassphrase,
      signedXdr,
    );
    // Only after the signature is verified: nobody but the key's holder may learn this.
    if (!(await proveAddress(locked, envelope)))
      throw new Refusal(
        409,
        'address_taken',
        'This account already serves another agent, or as a channel. Use another.',
      );
    if (envelope.walletSignature === null) {
      locked.saveAttempt({ ...envelope, sourceUnproved: false, walletSignature });
      recordIntent(locked, intent, 'intent.signed_by_wallet');
    }
    unit.afterCommit(() => hint(services, { v: 1, kind: 'wallet_signed', intentId: intent.id }));
    return intent;
  });
}

export function expireUnsigned(services: Services, ref: IntentRef): Promise<void> {
  return changeIntent(services, ref, SYSTEM, async (unit, intent) => {
    if (isHeld(unit)) return;
    if (intent.status !== 'awaiting_signature' || !intent.signBy || intent.signBy > unit.locked.now) return;
    await moveIntent(unit, intent, 'expired', {
      error: failure('signature_expired', 'Nobody signed it in time.'),
    });
  });
}
