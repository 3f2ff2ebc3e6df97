import { findLiveEnvelope } from '../../db/intents.ts';
import type { StoredIntent } from '../../db/schema/intents.ts';
import type { WorkerServices } from '../services.ts';
import { agentUnlessStopped } from '../stop.ts';
import { type Doubts, type Proof, seekProof } from '../../settlement/proof.ts';
import { pursue, takeUp } from './pursue.ts';
import { type Live, requestSignatureAgain } from './sign.ts';

// Gate 7.

/** A node keeps a transaction for four ledgers before it drops it. */
const RESEND_AFTER_LEDGERS = 3;

/** Takes up a live envelope that nobody is following. */
export async function resume(services: WorkerServices, intent: StoredIntent): Promise<Live | null> {
  if (!(await takeUp(services, intent))) return null;
  const envelope = await findLiveEnvelope(services.db.sql, intent.id);
  return envelope?.hash === intent.txHash ? { intent, envelope } : null;
}

/** Sends, and resends the same bytes, until the ledger gives proof. */
export function follow(
  services: WorkerServices,
  { intent, envelope }: Live,
  justSigned: boolean,
): Promise<Proof | null> {
  const { db, ledger, log } = services;
  const doubts: Doubts = { expiredAtLedger: null, sequenceRefused: false };
  let sendAtLedger = 0;
  let mayBeStopped = !justSigned;

  async function send(signedXdr: string, seen: number): Promise<void> {
    sendAtLedger = seen + 1;
    // A stop cannot recall what a node already has, but nothing is offered again while it lasts.
    if (mayBeStopped && !(await agentUnlessStopped(db.sql, intent))) return;
    mayBeStopped = true;
    const answer = await ledger.submit(signedXdr);
    if (answer.status === 'pending' || answer.status === 'duplicate')
      sendAtLedger = seen + RESEND_AFTER_LEDGERS;
    if (answer.status === 'refused') {
      doubts.sequenceRefused ||= answer.code === 'tx_bad_seq';
      log.info('submission_refused', { intentId: intent.id, txHash: envelope.hash, code: answer.code });
    }
  }

  return pursue(services, intent, {
    builtAtLedger: envelope.builtAtLedger,
    expiresAt: envelope.maxTime,
    async push(seen, renewed) {
      if (doubts.expiredAtLedger !== null) return;
      if (envelope.signedXdr === null) {
        if (renewed) await requestSignatureAgain(services, intent);
      } else if (seen >= sendAtLedger) await send(envelope.signedXdr, seen);
    },
    prove(head) {
      if (head.closeTime > envelope.maxTime) doubts.expiredAtLedger ??= head.sequence;
      return seekProof(ledger, envelope, doubts);
    },
  });
}
