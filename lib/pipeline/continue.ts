import { findIntent } from '../db/intents.ts';
import type { StoredIntent } from '../db/schema/intents.ts';
import { advance } from './advance.ts';
import { recordProof } from './gates/record.ts';
import { type Live, requestSignature } from './gates/sign.ts';
import { acceptAnswer, type SignerAnswer } from './gates/signature.ts';
import { follow, resume } from './gates/submit.ts';
import { followEntry } from './gates/x402-proof.ts';
import { acceptEntryAnswer, isX402, requestEntrySignature } from './gates/x402-sign.ts';
import type { Services, WorkerServices } from './services.ts';
import { hasLiveEnvelope } from './status.ts';
import { expireUnsigned } from './approvals/wallet.ts';

export interface StoredJob {
  kind: 'stored';
  intentId: string;
  answer?: SignerAnswer;
}

async function settle(worker: WorkerServices, live: Live | null, justSigned: boolean): Promise<void> {
  const proof = live && (await follow(worker, live, justSigned));
  if (live && proof) await recordProof(worker, live, proof);
}

/** With a live envelope it resumes at gate 6 or 7, and is never judged afresh. Without one it starts at gate 1. */
export async function continueStored(worker: WorkerServices, { intentId, answer }: StoredJob): Promise<void> {
  const intent = await findIntent(worker.db.sql, intentId);
  if (!intent) return;
  if (answer) {
    if (intent.status !== 'signing') return;
    if (isX402(intent)) await acceptEntryAnswer(worker, intent, answer);
    else await settle(worker, await acceptAnswer(worker, intent, answer), true);
  } else if (hasLiveEnvelope(intent)) {
    if (isX402(intent)) await followEntry(worker, intent);
    else await settle(worker, await resume(worker, intent), false);
  } else if (intent.status === 'queued') {
    const built = await advance(worker, intent, true);
    if (built?.live.envelope) await requestSignature(worker, built.agent, built.live);
    else if (built) await requestEntrySignature(worker, built.agent, built.live.intent);
  } else if (intent.status === 'awaiting_signature') {
    await expireUnsigned(worker, intent);
  }
}

/** Rehearses a new intent and opens its approval, so that the reply to its request can name it. */
export async function continueToApproval(services: Services, intent: StoredIntent): Promise<StoredIntent> {
  await advance(services, intent, false);
  return (await findIntent(services.db.sql, intent.id)) ?? intent;
}
