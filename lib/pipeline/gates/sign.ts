import { needsSignedApproval, validUntil } from '../../kinds/approval.ts';
import type { Simulation } from '../../core/status.ts';
import type { Decision } from '../../policy/decision.ts';
import type { SigningRequest } from '../../queue/messages.ts';
import { addressOf, keyKindOf, personSigns } from '../../db/agents.ts';
import { findApproval } from '../../db/approvals.ts';
import { feeBudgetOf, hold } from '../../budgets/budget.ts';
import { one } from '../../db/database.ts';
import { readDeployment } from '../../db/deployment.ts';
import { findLiveEnvelope } from '../../db/intents.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { type Envelope, envelopes, type StoredIntent } from '../../db/schema/intents.ts';
import type { UnitOfWork } from '../unit-of-work.ts';
import type { Services, WorkerServices } from '../services.ts';
import { signaturesOf } from '../approvals/signed-approvals.ts';
import { moveIntent } from '../status.ts';
import { agentUnlessStopped } from '../stop.ts';
import { hint, wake } from '../wake.ts';
import type { Built, EnvelopePlan } from './build.ts';
import { simulate } from './simulate.ts';
import { inFlightDebitsOf, ledgerOf, readInFlight, readSnapshot, type Snapshot } from './snapshot.ts';

// Gate 6, up to the request.

export interface Live {
  intent: StoredIntent;
  envelope: Envelope;
}

/** What gates 2 and 5 found. */
export interface Passed {
  decision: Decision;
  simulation: Simulation;
}

/** From this commit on the envelope is live, whether or not the signer ever hears of it. */
export async function storeEnvelope(
  unit: UnitOfWork,
  stored: StoredIntent,
  { decision, simulation }: Passed,
  { xdr, hash, fee, ...plan }: Built & EnvelopePlan,
  snapshot: Snapshot,
): Promise<Live> {
  const { locked } = unit;
  await locked.changeBudget(feeBudgetOf(stored.intent), (budget) => hold(budget, fee));
  // The hash is the primary key, so one transaction can never stand for two intents.
  const envelope = one(
    await locked.tx
      .insert(envelopes)
      .values({
        hash,
        xdr,
        intentId: stored.id,
        agentId: stored.agentId,
        source: plan.source,
        sourceUnproved: locked.agent.addressUnproved,
        sequence: plan.sourceSequence + 1n,
        debits: inFlightDebitsOf(stored.intent, snapshot.head),
        bid: fee,
        maxTime: plan.maxTime,
        builtAtLedger: Math.min(snapshot.head.sequence, ledgerOf(snapshot)),
        createdAt: locked.now,
      })
      .returning(),
  );
  const changes = {
    decision,
    simulation,
    txHash: hash,
    error: null,
    envelopeCount: stored.envelopeCount + 1,
  };
  return { intent: await moveIntent(unit, stored, 'signing', changes), envelope };
}

async function signedApprovalOf(
  { db, config }: Services,
  intent: StoredIntent,
): Promise<SigningRequest['approval']> {
  const approval =
    needsSignedApproval(config.approvers, intent.intent) && (await findApproval(db.sql, intent.approvalId));
  return approval
    ? { validUntil: validUntil(approval.expiresAt), signatures: signaturesOf(approval) }
    : undefined;
}

/** Null when a person holds the key. */
export async function signingRequest(
  services: Services,
  agent: Agent,
  intent: StoredIntent,
  txHash: string,
): Promise<SigningRequest | null> {
  const signer = keyKindOf(agent);
  return (
    signer && {
      v: 1,
      network: services.config.networkPassphrase,
      agentId: agent.id,
      agentAddress: addressOf(agent),
      signer,
      intentId: intent.id,
      intent: intent.intent,
      intentHash: intent.intentHash,
      txHash,
      approval: await signedApprovalOf(services, intent),
    }
  );
}

export async function requestSignature(
  services: WorkerServices,
  agent: Agent,
  { intent, envelope }: Live,
): Promise<void> {
  const request = await signingRequest(services, agent, intent, envelope.hash);
  // A wallet may submit by itself, so someone must watch the ledger from the start.
  if (!request) return wake(services, intent.id);
  await services.sign.send({ ...request, kind: 'sign', envelopeXdr: envelope.xdr });
}

/** Gate 5 again, on a stored envelope's own bytes, or on a stored auth entry's call. */
export async function simulatesAfresh(
  services: Services,
  agent: Agent,
  { intent, envelope }: { intent: StoredIntent; envelope?: Envelope },
): Promise<boolean> {
  const { db, config } = services;
  const agentAddress = addressOf(agent);
  const snapshot = await readSnapshot(services, intent.intent, agent, envelope?.source ?? agentAddress);
  const { channelKey, now } = await readDeployment(db.sql);
  const { outcome } = simulate({
    intent: intent.intent,
    envelopeXdr: envelope?.xdr ?? null,
    networkPassphrase: config.networkPassphrase,
    agentAddress,
    snapshot,
    inFlight: (await readInFlight(db.sql, agent.id, snapshot)).filter(
      ({ intentId }) => intentId !== intent.id,
    ),
    laneLastLedger: envelope?.builtAtLedger ?? 0,
    channelKey,
    now,
  });
  return outcome === 'pass';
}

/** For a request or an answer that was lost. */
export async function requestSignatureAgain(services: WorkerServices, intent: StoredIntent): Promise<void> {
  const agent = await agentUnlessStopped(services.db.sql, intent);
  const envelope = await findLiveEnvelope(services.db.sql, intent.id);
  if (!agent || envelope?.hash !== intent.txHash || envelope.refusal || envelope.signedXdr) return;
  if (envelope.walletSignature) await hint(services, { v: 1, kind: 'wallet_signed', intentId: intent.id });
  else if (!personSigns(agent) && (await simulatesAfresh(services, agent, { intent, envelope }))) {
    await requestSignature(services, agent, { intent, envelope });
  }
}
