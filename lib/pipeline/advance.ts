import type { Failure } from '../core/status.ts';
import { describeError } from '../core/log.ts';
import type { Decision } from '../policy/decision.ts';
import { LedgerUnavailableError } from '../stellar/ledger.ts';
import { addressOf, personSigns } from '../db/agents.ts';
import { addSeconds } from '../db/database.ts';
import { updateIntent } from '../db/intents.ts';
import { isRevoked } from '../db/keys.ts';
import { leasedLane, leaseLane } from '../settlement/lanes.ts';
import type { Agent } from '../db/schema/agents.ts';
import type { StoredIntent } from '../db/schema/intents.ts';
import { cancel } from './cancel.ts';
import { type UnitOfWork, changeIntent, isHeld } from './unit-of-work.ts';
import { askForApproval, askForSignature, isAuthorised } from './gates/authorise.ts';
import { deny, judgeAgain } from './gates/policy.ts';
import { buildAndSimulate } from './gates/build-and-simulate.ts';
import { type Live, storeEnvelope } from './gates/sign.ts';
import { LAGGING } from './gates/simulate.ts';
import { readSnapshot, type Snapshot } from './gates/snapshot.ts';
import { isStillValid } from './gates/validate.ts';
import { isX402, storeEntry } from './gates/x402-sign.ts';
import { retryLater } from './retry.ts';
import { type Services, SYSTEM } from './services.ts';
import { failure, giveUpLane, moveIntent } from './status.ts';
import { handOutLanes, wake } from './wake.ts';

// A queued intent's way to the signer: one transaction to claim it, a read of the ledger with no
// transaction open, and a second that judges it again and commits the result.

/** A freed lane wakes whoever waits for it. This is only the sweeper's safety net. */
const LANE_WAIT_SECONDS = 600;
const MAX_SNAPSHOT_AGE_SECONDS = 20;

interface Claim {
  intent: StoredIntent;
  agent: Agent;
  lane: string | null;
  /** It was to be signed, so the kill switch is held still while it commits. */
  sending: boolean;
  at: Date;
}

/** With no envelope, it is an auth entry that is live. */
type ToSign = Live | { intent: StoredIntent; envelope: null };

interface Rechecked {
  decision: Decision;
  /** Only `envelope` takes a lane. For the first two, gates 4 and 5 are a rehearsal before a person is asked. */
  next: 'approval' | 'signature' | 'envelope' | 'entry';
}

/** Gates 1 to 3 for a stored intent. Null if it has ended here, or is held. */
async function recheck(unit: UnitOfWork, intent: StoredIntent): Promise<Rechecked | null> {
  // Before any judgement: in a restored database, a queued intent may have been paid.
  if (isHeld(unit)) {
    await giveUpLane(unit, intent);
    const dueAt = addSeconds(unit.locked.now, unit.services.config.claimSeconds);
    await updateIntent(unit.locked.tx, intent, { waitingForLane: false, busyUntil: null, dueAt });
    return null;
  }
  if (!isStillValid(intent.intent)) {
    await moveIntent(unit, intent, 'failed', {
      error: failure('invalid_intent', 'The stored intent is not valid.'),
    });
    return null;
  }
  // Revoking a key leaves an intent whose envelope is live, and the tail of a very long queue.
  if (intent.keyId !== null && (await isRevoked(unit.locked.tx, intent.keyId))) {
    await cancel(unit, intent, 'The key that submitted it was revoked.');
    return null;
  }
  const decision = await judgeAgain(unit, intent);
  if (decision.result === 'deny') {
    await deny(unit, intent, decision.rule);
    return null;
  }
  if (!(await isAuthorised(unit, intent, decision))) return { decision, next: 'approval' };
  if (isX402(intent)) return { decision, next: 'entry' };
  return {
    decision,
    next: personSigns(unit.locked.agent) && !intent.signerReady ? 'signature' : 'envelope',
  };
}

async function claim(unit: UnitOfWork, intent: StoredIntent, maySign: boolean): Promise<Claim | null> {
  const { locked, services } = unit;
  const { config } = services;
  const rechecked = intent.status === 'queued' ? await recheck(unit, intent) : null;
  if (!rechecked || (intent.busyUntil && intent.busyUntil > locked.now)) return null;
  if ((rechecked.next === 'envelope' || rechecked.next === 'entry') && !maySign) {
    unit.afterCommit(() => wake(services, intent.id));
    return null;
  }
  if (intent.attempts >= config.maxAttempts) {
    const last = intent.error?.message ?? 'The worker stopped each time.';
    await moveIntent(unit, intent, 'dead_letter', {
      error: failure('retries_exhausted', `Gave up after ${intent.attempts} attempts. ${last}`),
    });
    return null;
  }

  let lane: string | null = null;
  if (rechecked.next === 'envelope' && !locked.agent.addressUnproved) {
    lane =
      ((await leasedLane(locked.tx, intent.id)) ?? (await leaseLane(locked.tx, intent, config.maxFee)))
        ?.address ?? null;
    if (lane === null) {
      await updateIntent(locked.tx, intent, {
        waitingForLane: true,
        busyUntil: null,
        dueAt: addSeconds(locked.now, LANE_WAIT_SECONDS),
      });
      // A lane may be freed before this commits, by someone who cannot see this intent waiting yet.
      unit.afterCommit(() => handOutLanes(services));
      return null;
    }
  } else await giveUpLane(unit, intent);

  const until = addSeconds(locked.now, config.claimSeconds);
  const changes = { attempts: intent.attempts + 1, waitingForLane: false, busyUntil: until, dueAt: until };
  const sending = rechecked.next === 'envelope' || rechecked.next === 'entry';
  return {
    intent: await updateIntent(locked.tx, intent, changes),
    agent: locked.agent,
    lane,
    sending,
    at: locked.now,
  };
}

async function commit(
  unit: UnitOfWork,
  intent: StoredIntent,
  claimed: Claim,
  snapshot: Snapshot | LedgerUnavailableError,
): Promise<ToSign | null> {
  const { locked } = unit;
  const lane = await leasedLane(locked.tx, intent.id);
  const unmoved =
    intent.status === 'queued' &&
    !intent.waitingForLane &&
    intent.envelopeCount === claimed.intent.envelopeCount &&
    intent.approvalId === claimed.intent.approvalId &&
    (lane?.address ?? null) === claimed.lane;
  const rechecked = unmoved ? await recheck(unit, intent) : null;
  if (!rechecked) return null;

  const putAside = (why: Failure): Promise<null> => retryLater(unit, intent, why).then(() => null);
  if (snapshot instanceof LedgerUnavailableError) return putAside(failure(snapshot.code, snapshot.message));
  if (locked.now > addSeconds(claimed.at, MAX_SNAPSHOT_AGE_SECONDS)) return putAside(LAGGING);
  const signing = rechecked.next === 'envelope' || rechecked.next === 'entry';
  if (signing && !claimed.sending)
    return putAside(failure('policy_changed', 'Approval is no longer needed.'));

  const simulated = await buildAndSimulate(unit, intent, lane, snapshot);
  if (!simulated) return null;
  const { envelope, simulation } = simulated;
  const passed = { decision: rechecked.decision, simulation };
  if (signing && envelope) return storeEnvelope(unit, intent, passed, envelope, snapshot);
  if (signing && isX402(intent))
    return { intent: await storeEntry(unit, intent, passed, snapshot), envelope: null };
  const ask = rechecked.next === 'approval' ? askForApproval : askForSignature;
  await ask(unit, intent, rechecked.decision, simulation);
  return null;
}

/** Gates 1 to 5, and the storing half of gate 6. Returns what is now live, if anything. */
export async function advance(
  services: Services,
  stored: StoredIntent,
  maySign: boolean,
): Promise<{ agent: Agent; live: ToSign } | null> {
  const claimed = await changeIntent(services, stored, SYSTEM, (unit, intent) =>
    claim(unit, intent, maySign),
  );
  if (!claimed) return null;

  const { agent, lane } = claimed;
  const snapshot = await readSnapshot(services, stored.intent, agent, lane ?? addressOf(agent)).catch(
    (error: unknown) => {
      if (!(error instanceof LedgerUnavailableError)) throw error;
      services.log.warn('ledger_unavailable', { intentId: stored.id, error: describeError(error) });
      return error;
    },
  );
  const live = await changeIntent(
    services,
    stored,
    SYSTEM,
    (unit, intent) => commit(unit, intent, claimed, snapshot),
    { sending: claimed.sending },
  );
  return live && { agent, live };
}
