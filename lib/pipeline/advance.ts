import { describeError } from '../core/log.ts';
import type { Failure } from '../core/status.ts';
import { addressOf, personSigns } from '../db/agents.ts';
import { addSeconds } from '../db/database.ts';
import { readPack } from '../db/intents.ts';
import type { Envelope } from '../db/schema/attempts.ts';
import { asPack, lesseesOf, type Pack, type StoredIntent } from '../db/schema/intents.ts';
import { needsSignedApproval } from '../kinds/approval.ts';
import { planOf } from '../kinds/kinds.ts';
import { keptPair } from '../settlement/attempts.ts';
import { claimIntent } from '../settlement/lanes.ts';
import type { PairVerdict } from '../settlement/pair.ts';
import { LedgerUnavailableError } from '../stellar/ledger.ts';
import { askForBatch } from './batches/approval.ts';
import { mustKeepLane } from './batches/signed-pair.ts';
import { askForApproval, askForSignature } from './gates/authorise.ts';
import { buildAndSimulate } from './gates/build-and-simulate.ts';
import { checkPair, settlePair } from './gates/pair.ts';
import { type Live, storeAttempt } from './gates/sign.ts';
import { LAGGING } from './gates/simulate.ts';
import { readSnapshot, type Snapshot } from './gates/snapshot.ts';
import { inGroup } from './group-commit.ts';
import type { IntentState, Situation } from './intent-state.ts';
import { type Next, recheck } from './recheck.ts';
import { AWAITING_CHANNEL, LANE_BUSY, retryLater } from './retry.ts';
import type { Services } from './services.ts';
import { failure, moveIntent } from './status.ts';
import { stopwatch } from './timings.ts';
import { isHeld, type UnitOfWork } from './unit-of-work.ts';
import { handOutLanes, wake } from './wake.ts';

// A queued pack's way to the signer: one statement to claim it and a lane, a read of the ledger with no
// transaction open, and one transaction that judges it again and commits the result.

const MAX_SNAPSHOT_AGE_SECONDS = 20;

/** The ids of the intent's pack, which is itself alone until it has a lane. */
const packIdsOf = ({ intent, lane }: IntentState): string[] => (lane ? lesseesOf(lane) : [intent.id]);

/** Null unless the intent is queued, and leads a pack of no others than were locked. */
function lockedPack({ locked }: UnitOfWork, id: string, lockedIds: readonly string[]): Pack | null {
  const state = locked.stateOf(id);
  const ids = packIdsOf(state);
  if (state.intent.status !== 'queued' || ids[0] !== id || !ids.every((each) => lockedIds.includes(each)))
    return null;
  return asPack(ids.map((each) => locked.stateOf(each).intent).filter(({ status }) => status === 'queued'));
}

/** Nothing has changed since it was allowed, so it need not be judged before it takes a lane as well as after. */
function isAsAdmitted(
  { config }: Services,
  { intent, agent, lane, killSwitch, held, keyRevoked }: Situation,
): boolean {
  const { result, policyVersion } = intent.decision;
  const stopped =
    killSwitch ||
    held ||
    config.held ||
    keyRevoked ||
    agent.standing !== 'active' ||
    agent.unreconciledSince !== null;
  // A batch's rows are judged together, once they have their lane.
  const allowed =
    intent.batchId === null
      ? result === 'allow' &&
        policyVersion === agent.policyVersion &&
        !needsSignedApproval(config.approvers, intent.intent)
      : lane !== null;
  return allowed && !stopped && !personSigns(agent) && intent.tries < config.maxAttempts;
}

const isBusy = ({ busyUntil }: StoredIntent, now: Date): boolean => busyUntil !== null && busyUntil > now;

/** What an intent that may have been stopped, denied or approved needs next. Null if nothing, for now. */
function findNext(services: Services, situation: Situation): Promise<Next | null> {
  const { id, agentId } = situation.intent;
  const ids = packIdsOf(situation);
  return inGroup(services, agentId, ids, async (unit) => {
    const given = lockedPack(unit, id, ids);
    const rechecked = given && (await recheck(unit, given));
    if (!rechecked || rechecked.pack[0].id !== id || isBusy(given[0], unit.locked.now)) return null;
    const { tries, error } = given[0];
    if (tries < services.config.maxAttempts || (await mustKeepLane(unit, rechecked.pack[0])))
      return rechecked.next;
    const last = error?.message ?? 'The worker stopped each time.';
    for (const intent of rechecked.pack) {
      await moveIntent(unit, unit.locked.stateOf(intent.id).intent, 'dead_letter', {
        error: failure('retries_exhausted', `Gave up after ${tries} attempts. ${last}`),
      });
    }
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
    channelFirst: intent.error?.message === AWAITING_CHANNEL.message,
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
  const [, ...riders] = await readPack(services.db.sql, intent, packIdsOf(claimed));
  const source = kept?.source ?? leased ?? addressOf(agent);
  const others = riders.map((rider) => rider.intent);
  const snapshot = await readSnapshot(services, intent.intent, agent, source, others);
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
    !intent.waitingForLane &&
    intent.attemptId === claimed.intent.attemptId &&
    intent.approvalId === claimed.intent.approvalId &&
    kept?.id === claimed.kept?.id &&
    (lane?.address ?? null) === claimed.leased;
  const given = unmoved ? lockedPack(unit, intent.id, packIdsOf(claimed)) : null;
  if (!given) return null;
  // Before any judgement, which could call a paid intent denied.
  if (kept && !isHeld(unit) && 'pair' in reading && reading.pair) {
    await settlePair(unit, given, kept, reading.pair);
    return null;
  }
  const rechecked = await recheck(unit, given);
  if (!rechecked) return null;

  const { pack, next } = rechecked;
  if (next === 'approval' && intent.batchId !== null)
    return askForBatch(unit, intent.batchId, pack[0].decision).then(() => null);
  const putAside = (why: Failure): Promise<null> => retryLater(unit, pack, why).then(() => null);
  if (reading instanceof LedgerUnavailableError) return putAside(failure(reading.code, reading.message));
  const { snapshot } = reading;
  if (locked.now > addSeconds(claimed.now, MAX_SNAPSHOT_AGE_SECONDS)) return putAside(LAGGING);
  if (next === 'attempt' && !claimed.sending)
    return putAside(failure('policy_changed', 'Approval is no longer needed.'));

  if (kept && lane?.address !== kept.source && !locked.agent.addressUnproved) return putAside(LANE_BUSY);

  locked.gateTimes.add(packIdsOf(claimed), 'simulate', reading.ms);
  const simulated = await buildAndSimulate(unit, pack, lane, snapshot, kept);
  if (!simulated) return null;
  if (next === 'attempt') return storeAttempt(unit, simulated, snapshot);
  const [first] = simulated.pack;
  const ask = next === 'approval' ? askForApproval : askForSignature;
  if (first.simulation) await ask(unit, first, first.decision, first.simulation);
  return null;
}

/** Gates 1 to 5, and the storing half of gate 6. Returns what is now live, if anything. */
export async function advance(
  services: Services,
  situation: Situation,
  maySign: boolean,
): Promise<Live | null> {
  const { intent, agent } = situation;
  const next = isAsAdmitted(services, situation) ? 'attempt' : await findNext(services, situation);
  if (next === 'attempt' && !maySign) await wake(services, intent.id);
  const claimed =
    next && (next !== 'attempt' || maySign) && (await claim(services, situation, next === 'attempt'));
  if (!claimed) return null;

  const reading = await read(services, claimed).catch((error: unknown) => {
    if (!(error instanceof LedgerUnavailableError)) throw error;
    services.log.warn('ledger_unavailable', { intentId: intent.id, error: describeError(error) });
    return error;
  });
  return inGroup(services, agent.id, packIdsOf(situation), (unit) => commit(unit, claimed, reading), claimed);
}
