import { underNoRequest, underRequest } from '../core/trace.ts';
import { planOf } from '../kinds/kinds.ts';
import { findIntent } from '../db/intents.ts';
import type { StoredIntent } from '../db/schema/intents.ts';
import { advance } from './advance.ts';
import { expireUnsigned } from './approvals/wallet.ts';
import { requestSignature, requestSignatureAgain } from './gates/sign.ts';
import { acceptAnswer, type SignerAnswer } from './gates/signature.ts';
import { followerOf, startFollowing, submit } from './gates/submit.ts';
import { readSituation, type Situation } from './intent-state.ts';
import type { Services, WorkerServices } from './services.ts';
import { hint } from './wake.ts';

export type LaterJob = { kind: 'stored'; intentId: string; answer?: SignerAnswer } | { kind: 'follow' };

/** With a live attempt an intent resumes at gate 6 or 7, and is never judged afresh. Without one it starts at gate 1. */
export async function continueJob(worker: WorkerServices, job: LaterJob): Promise<void> {
  if (job.kind === 'follow') return underNoRequest(() => followerOf(worker).run());
  const named = await readSituation(worker.db.sql, job.intentId);
  // A pack goes by its lead.
  const lead = named?.lane?.intentId ?? job.intentId;
  const situation = lead === job.intentId ? named : await readSituation(worker.db.sql, lead);
  // Whoever woke it, what follows belongs to the request that made it.
  if (situation)
    await underRequest(situation.intent.requestId, () => continueIntent(worker, situation, job.answer));
}

async function continueIntent(
  worker: WorkerServices,
  situation: Situation,
  answer?: SignerAnswer,
): Promise<void> {
  const { status } = situation.intent;
  if (answer) {
    const signed = await acceptAnswer(worker, situation, answer);
    if (signed && !planOf(situation.intent.intent).handover) await submit(worker, signed);
  } else if (situation.unconfirmed) {
    // The signer's answer wakes what is queued, and the follower or the sweeper the rest.
    await hint(worker, { v: 1, kind: 'witness' });
  } else if (status === 'queued') {
    const live = await advance(worker, situation, true);
    // It is followed from the start: a wallet may submit by itself, and a request to the signer may be lost.
    if (live) await Promise.all([requestSignature(worker, situation.agent, live), startFollowing(worker)]);
  } else if (status === 'signing') await requestSignatureAgain(worker, situation);
  else if (status === 'awaiting_signature') await expireUnsigned(worker, situation.intent);
}

/** Simulates a new intent and opens its approval, so that the reply to its request can name it. */
export async function continueToApproval(services: Services, intent: StoredIntent): Promise<StoredIntent> {
  const situation = await readSituation(services.db.sql, intent.id);
  if (situation?.intent.status === 'queued') await advance(services, situation, false);
  return (await findIntent(services.db.sql, intent.id)) ?? intent;
}
