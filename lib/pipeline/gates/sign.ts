import { feeBudgetOf } from '../../budgets/budget.ts';
import { describeError } from '../../core/log.ts';
import { hashOf } from '../../core/hash.ts';
import { addressOf, keyKindOf, personSigns } from '../../db/agents.ts';
import { readBeat } from '../../db/beat.ts';
import { addSeconds, one } from '../../db/database.ts';
import type { Agent } from '../../db/schema/agents.ts';
import type { Attempt } from '../../db/schema/attempts.ts';
import type { StoredIntent } from '../../db/schema/intents.ts';
import { planOf } from '../../kinds/kinds.ts';
import { beatSchema, MAX_CLAIMS } from '../../queue/messages.ts';
import { readInFlight, replacing, UNSIGNED } from '../../settlement/attempts.ts';
import { LedgerUnavailableError } from '../../stellar/ledger.ts';
import { liveAttemptOf, type Situation } from '../intent-state.ts';
import type { Services, WorkerServices } from '../services.ts';
import { moveIntent } from '../status.ts';
import { stopOn } from '../stop.ts';
import type { UnitOfWork } from '../unit-of-work.ts';
import { hint } from '../wake.ts';
import type { Simulated } from './build-and-simulate.ts';
import { entryFor, entryPayload } from './entry.ts';
import { simulatePack } from './simulate.ts';
import { inFlightDebitsOf, ledgerOf, readSnapshot, type Snapshot } from './snapshot.ts';
import { readPack } from '../../db/intents.ts';
import { signedApprovalOf } from './signed-approval.ts';

// Gate 6, up to the request.

export interface Live {
  intent: StoredIntent;
  /** The rest of its pack. */
  riders?: StoredIntent[];
  attempt: Attempt;
}

/** From this commit on the attempt is live, whether or not the signer ever hears of it. */
export async function storeAttempt(
  unit: UnitOfWork,
  { pack, envelope }: Simulated,
  snapshot: Snapshot,
): Promise<Live> {
  const { locked, services } = unit;
  const { agent, now } = locked;
  const [stored] = pack;
  const builtAtLedger = Math.min(envelope ? snapshot.head.sequence : Infinity, ledgerOf(snapshot));
  const last = locked.stateOf(stored.id).attempt;
  // Only a person's decision sends an entry's intent on again.
  const overruled = last?.type === 'entry' ? [entryPayload(services, agent, stored, last)] : [];
  const shared = {
    ...UNSIGNED,
    agentId: agent.id,
    intentIds: pack.map(({ id }) => id),
    debits: inFlightDebitsOf(pack, snapshot.head),
    builtAtLedger,
    replaces: last && replacing(last, overruled),
    createdAt: now,
  };
  // An entry has its intent's hash for an id, and so takes the last one's row.
  const attempt = locked[last?.type === 'entry' ? 'saveAttempt' : 'addAttempt'](
    envelope
      ? {
          ...shared,
          type: 'envelope',
          id: envelope.hash,
          source: envelope.source,
          sourceUnproved: agent.addressUnproved,
          nonce: envelope.sourceSequence + 1n,
          bumpTo: envelope.bumpTo ?? null,
          bid: envelope.fee,
          partner: snapshot.partner,
          maxTime: envelope.maxTime,
          xdr: envelope.xdr,
        }
      : { ...shared, ...entryFor(agent, stored, builtAtLedger, now) },
  );
  if (envelope) await locked.budgets.reserve(attempt.id, feeBudgetOf(stored.intent), attempt.bid);
  const busyUntil = addSeconds(now, services.config.claimSeconds / 2);
  const moved: StoredIntent[] = [];
  for (const each of pack) {
    const signing = await moveIntent(unit, each, 'signing', {
      error: null,
      attemptId: attempt.id,
      busyUntil,
      ...(envelope && { txHash: envelope.hash, envelopeCount: each.envelopeCount + 1 }),
    });
    moved.push(signing);
  }
  return { intent: one(moved), riders: moved.slice(1), attempt };
}

/** What its keys sign: an envelope's hash, or that of an entry's preimage. */
export const payloadOfAttempt = (services: Services, agent: Agent, { intent, attempt }: Live): string =>
  attempt.type === 'envelope' ? attempt.id : entryPayload(services, agent, intent, attempt);

/** What makes another request a repeat of this one. The signer remembers only their hashes. */
function claimsOf({ id, ownerId }: Agent, { intent, idempotencyKey, reference }: StoredIntent): string[] {
  const payees = planOf(intent).legs.map(({ to, memo }) => ({ ownerId, reference, to, memo }));
  const claims = [
    ...(idempotencyKey === null ? [] : [{ id, idempotencyKey }]),
    ...(reference === null ? [] : [{ id, reference }, ...payees.slice(0, MAX_CLAIMS - 2)]),
  ];
  return [...new Set(claims.map((claim) => hashOf('purser/claim/1', claim)))];
}

/** When a person holds the key, the signer is asked only to be the witness. */
export async function requestSignature(services: WorkerServices, agent: Agent, live: Live): Promise<void> {
  const { intent, riders = [], attempt } = live;
  const signer = keyKindOf(agent);
  const beat = await readBeat(services.db.sql, () => services.runtime.newId('beat'));
  const request = {
    v: 1 as const,
    network: services.config.networkPassphrase,
    agentId: agent.id,
    agentAddress: addressOf(agent),
    intentId: intent.id,
    intent: intent.intent,
    intentHash: intent.intentHash,
    txHash: payloadOfAttempt(services, agent, live),
    beat: beat ? beatSchema.parse(beat) : undefined,
    claims: claimsOf(agent, intent),
    replaces: attempt.replaces ?? undefined,
  };
  if (!signer)
    return services.sign.send({ ...request, kind: 'note', pair: `${attempt.source}/${attempt.nonce}` });
  await services.sign.send({
    ...request,
    signer,
    ...(await signedApprovalOf(services, [intent, ...riders])),
    ...(riders.length > 0 && {
      riders: riders.map((rider) => ({
        intentId: rider.id,
        intent: rider.intent,
        intentHash: rider.intentHash,
        claims: claimsOf(agent, rider),
      })),
    }),
    ...(attempt.type === 'envelope'
      ? { kind: 'sign', envelopeXdr: attempt.xdr, partner: attempt.partner ?? undefined }
      : { kind: 'authorise', expiresAtLedger: attempt.expiresAtLedger }),
  });
}

/** Gate 5 again, on a stored envelope's own bytes, or on a stored entry's call. One that has expired fails. */
export async function simulatesAfresh(
  services: Services,
  situation: Situation,
  attempt: Attempt,
  others: StoredIntent[] = [],
): Promise<boolean> {
  const { agent, intent, channelKey, now } = situation;
  const agentAddress = addressOf(agent);
  const isEnvelope = attempt.type === 'envelope';
  const riders = others.map((rider) => rider.intent);
  const snapshot = await readSnapshot(
    services,
    intent.intent,
    agent,
    isEnvelope ? attempt.source : agentAddress,
    riders,
  );
  if (isEnvelope ? snapshot.head.closeTime > attempt.maxTime : ledgerOf(snapshot) >= attempt.expiresAtLedger)
    return false;
  const inFlight = await readInFlight(services.db.sql, agent.id, ledgerOf(snapshot));
  const results = simulatePack({
    intent: intent.intent,
    riders,
    envelopeXdr: attempt.xdr,
    networkPassphrase: services.config.networkPassphrase,
    agentAddress,
    snapshot: { ...snapshot, partner: attempt.partner },
    inFlight: inFlight.filter(({ intentIds }) => !intentIds.includes(intent.id)),
    laneLastLedger: isEnvelope ? attempt.builtAtLedger : 0,
    channelKey,
    now,
  });
  return results.every(({ outcome }) => outcome === 'pass');
}

/** For a request or an answer that was lost. The follower and the sweeper ask for this while the intent is `signing`. */
export async function requestSignatureAgain(services: WorkerServices, situation: Situation): Promise<void> {
  const { agent, intent, now } = situation;
  const attempt = liveAttemptOf(situation);
  if (!attempt || attempt.refusal || agent.unreconciledSince || stopOn(situation, intent.intent)) return;
  if (attempt.walletSignature) return hint(services, { v: 1, kind: 'wallet_signed', intentId: intent.id });
  if ((personSigns(agent) && attempt.noted) || (intent.busyUntil && intent.busyUntil > now)) return;
  try {
    const [, ...riders] = await readPack(services.db.sql, intent, attempt.intentIds);
    if (await simulatesAfresh(services, situation, attempt, riders))
      await requestSignature(services, agent, { intent, riders, attempt });
  } catch (error) {
    if (!(error instanceof LedgerUnavailableError)) throw error;
    services.log.warn('ledger_unavailable', { intentId: intent.id, error: describeError(error) });
  }
}
