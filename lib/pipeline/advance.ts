import { describeError } from '../core/log.ts';
import type { Failure } from '../core/status.ts';
import { addressOf, personSigns } from '../db/agents.ts';
import { addSeconds } from '../db/database.ts';
import type { IntentRef } from '../db/intents.ts';
import type { Envelope } from '../db/schema/attempts.ts';
import type { StoredIntent } from '../db/schema/intents.ts';
import { needsSignedApproval } from '../kinds/approval.ts';
import { planOf } from '../kinds/kinds.ts';
import type { Decision } from '../policy/decision.ts';
import { keptPair } from '../settlement/attempts.ts';
import { claimIntent } from '../settlement/lanes.ts';
import type { PairVerdict } from '../settlement/pair.ts';
import { LedgerUnavailableError } from '../stellar/ledger.ts';
import { cancel } from './cancel.ts';
import { askForApproval, askForSignature, isAuthorised } from './gates/authorise.ts';
import { buildAndSimulate } from './gates/build-and-simulate.ts';
import { checkPair, settlePair } from './gates/pair.ts';
import { deny, judgeAgain } from './gates/policy.ts';
import { type Live, storeAttempt } from './gates/sign.ts';
import { LAGGING } from './gates/simulate.ts';
import { readSnapshot, type Snapshot } from './gates/snapshot.ts';
import { isStillValid } from './gates/validate.ts';
import { inGroup } from './group-commit.ts';
import type { Situation } from './intent-state.ts';
import { LANE_BUSY, leaveLane, retryLater } from './retry.ts';
import type { Services } from './services.ts';
import { failure, moveIntent } from './status.ts';
import { stopwatch } from './timings.ts';
import { isHeld, type UnitOfWork } from './unit-of-work.ts';
import { handOutLanes, wake } from './wake.ts';

// A queued intent's way to the signer: one statement to claim it and a lane, a read of the ledger with no
// transaction open, and one transaction that judges it again and commits the result.

const MAX_SNAPSHOT_AGE_SECONDS = 20;

/** For the first two, gates 4 and 5 only show a person what would happen. */
type Next = 'approval' | 'signature' | 'attempt';

interface Rechecked {
  decision: Decision;
  next: Next;
}

/** Gates 1 to 3 for a stored intent. Null if it has ended here, or is held. */
async function recheck(unit: UnitOfWork, intent: StoredIntent): Promise<Rechecked | null> {
  // Before any judgement: in a restored database, a queued intent may have been paid.
  if (isHeld(unit)) {
    leaveLane(unit, intent);
    const dueAt = addSeconds(unit.locked.now, unit.services.config.claimSeconds);
    unit.locked.saveIntent(intent, { waitingForLane: false, busyUntil: null, dueAt });
    return null;
  }
  if (!isStillValid(intent.intent)) {
    await moveIntent(unit, intent, 'failed', {
      error: failure('invalid_intent', 'The stored intent is not valid.'),
    });
    return null;
  }
  // Revoking a key leaves an intent whose envelope is live, and the tail of a very long queue.
  if (unit.locked.stateOf(intent.id).keyRevoked) {
    await cancel(unit, intent, 'The key that submitted it was revoked.');
    return null;
  }
  const decision = await unit.locked.gateTimes.time([intent.id], 'authorise', () => judgeAgain(unit, intent));
  if (decision.result === 'deny') {
    await deny(unit, intent, decision.rule);
    return null;
  }
  if (!(await isAuthorised(unit, intent, decision))) return { decision, next: 'approval' };
  return { decision, next: personSigns(unit.locked.agent) && !intent.signerReady ? 'signature' : 'attempt' };
}

/** Nothing has changed since it was allowed, so it need not be judged before it takes a lane as well as after. */
function isAsAdmitted(
  { config }: Services,
  { intent, agent, killSwitch, held, keyRevoked }: Situation,
): boolean {
  const { result, policyVersion } = intent.decision;
  const stopped =
    killSwitch ||
    held ||
    config.held ||
    keyRevoked ||
    agent.standing !== 'active' ||
    agent.unreconciledSince !== null;
  const allowed =
    result === 'allow' &&
    policyVersion === agent.policyVersion &&
    !needsSignedApproval(config.approvers, intent.intent);
  return allowed && !stopped && !personSigns(agent) && intent.tries < config.maxAttempts;
}

const isBusy = ({ busyUntil }: StoredIntent, now: Date): boolean => busyUntil !== null && busyUntil > now;

/** What an intent that may have been stopped, denied or approved needs next. Null if nothing, for now. */
function findNext(services: Services, ref: IntentRef): Promise<Next | null> {
  return inGroup(services, ref.agentId, [ref.id], async (unit) => {
    const { intent } = unit.locked.stateOf(ref.id);
    const rechecked = intent.status === 'queued' ? await recheck(unit, intent) : null;
    if (!rechecked || isBusy(intent, unit.locked.now)) return null;
    if (intent.tries < services.config.maxAttempts) return rechecked.next;
    const last = intent.error?.message ?? 'The worker stopped each time.';
    await moveIntent(unit, intent, 'dead_letter', {
      error: failure('retries_exhausted', `Gave up after ${intent.tries} attempts. ${last}`),
    });
    return null;
  });
}

interface Claim extends Situation {
  /** It was to be signed, so the kill switch is held still while it commits. */
  sending: boolean;
  leased: string | null;
  /** The dead envelope whose pair it must be built on. */
  kept: Envelope | null;
}

async function claim(services: Services, situation: Situation, sending: boolean): Promise<Claim | null> {
  const { db, config } = services;
  const { intent, agent, lane, rowVersion, now } = situation;
  if (isBusy(intent, now)) return null;
  const needsLane =
    sending && !lane && planOf(intent.intent).carrier.type !== 'entry' && !agent.addressUnproved;
  const kept = sending ? keptPair(situation.attempt) : null;
  const claimed = await claimIntent(db.sql, intent, agent, {
    rowVersion,
    needsLane,
    pinned: kept?.source ?? null,
    minimum: config.maxFee,
    seconds: config.claimSeconds,
  });
  if (claimed && !claimed.waiting)
    return { ...situation, sending, kept, leased: claimed.leased ?? lane?.address ?? null };
  // A lane may have been freed meanwhile, by someone who could not see this intent waiting yet.
  await (claimed ? handOutLanes(services) : wake(services, intent.id));
  return null;
}

interface Reading {
  snapshot: Snapshot;
  /** Set if the pair that it keeps cannot be built on. */
  pair: PairVerdict | null;
  ms: number;
}

async function read(services: Services, claimed: Claim): Promise<Reading> {
  const { intent, agent, kept, leased } = claimed;
  const elapsed = stopwatch();
  const snapshot = await readSnapshot(
    services,
    intent.intent,
    agent,
    kept?.source ?? leased ?? addressOf(agent),
  );
  return { snapshot, pair: kept && (await checkPair(services, claimed, kept, snapshot)), ms: elapsed() };
}

async function commit(
  unit: UnitOfWork,
  claimed: Claim,
  reading: Reading | LedgerUnavailableError,
): Promise<Live | null> {
  const { locked } = unit;
  const { intent, lane, attempt } = locked.stateOf(claimed.intent.id);
  const kept = claimed.sending ? keptPair(attempt) : null;
  const unmoved =
    intent.status === 'queued' &&
    !intent.waitingForLane &&
    intent.attemptId === claimed.intent.attemptId &&
    intent.approvalId === claimed.intent.approvalId &&
    kept?.id === claimed.kept?.id &&
    (lane?.address ?? null) === claimed.leased;
  // Before any judgement, which could call a paid intent denied.
  if (unmoved && kept && !isHeld(unit) && 'pair' in reading && reading.pair) {
    await settlePair(unit, intent, kept, reading.pair);
    return null;
  }
  const rechecked = unmoved ? await recheck(unit, intent) : null;
  if (!rechecked) return null;

  const putAside = (why: Failure): null => (retryLater(unit, intent, why), null);
  if (reading instanceof LedgerUnavailableError) return putAside(failure(reading.code, reading.message));
  const { snapshot } = reading;
  if (locked.now > addSeconds(claimed.now, MAX_SNAPSHOT_AGE_SECONDS)) return putAside(LAGGING);
  const { decision, next } = rechecked;
  if (next === 'attempt' && !claimed.sending)
    return putAside(failure('policy_changed', 'Approval is no longer needed.'));

  if (kept && lane?.address !== kept.source && !locked.agent.addressUnproved) return putAside(LANE_BUSY);

  locked.gateTimes.add([intent.id], 'simulate', reading.ms);
  const simulated = await buildAndSimulate(unit, intent, lane, snapshot, kept);
  if (!simulated) return null;
  if (next === 'attempt') return storeAttempt(unit, intent, decision, simulated, snapshot);
  await (next === 'approval' ? askForApproval : askForSignature)(
    unit,
    intent,
    decision,
    simulated.simulation,
  );
  return null;
}

/** Gates 1 to 5, and the storing half of gate 6. Returns what is now live, if anything. */
export async function advance(
  services: Services,
  situation: Situation,
  maySign: boolean,
): Promise<Live | null> {
  const { intent, agent } = situation;
  const next = isAsAdmitted(services, situation) ? 'attempt' : await findNext(services, intent);
  if (next === 'attempt' && !maySign) await wake(services, intent.id);
  const claimed =
    next && (next !== 'attempt' || maySign) && (await claim(services, situation, next === 'attempt'));
  if (!claimed) return null;

  const reading = await read(services, claimed).catch((error: unknown) => {
    if (!(error instanceof LedgerUnavailableError)) throw error;
    services.log.warn('ledger_unavailable', { intentId: intent.id, error: describeError(error) });
    return error;
  });
  return inGroup(services, agent.id, [intent.id], (unit) => commit(unit, claimed, reading), claimed);
}
