import type { Failure } from '../intent/record.ts';
import { describeError } from '../platform/log.ts';
import type { Decision } from '../policy/decision.ts';
import { LedgerUnavailableError } from '../stellar/ledger.ts';
import { addressOf, personSigns } from '../store/agents.ts';
import { addSeconds } from '../store/database.ts';
import { updateIntent } from '../store/intents.ts';
import { isRevoked } from '../store/keys.ts';
import { leasedLane, leaseLane } from '../store/lanes.ts';
import type { Agent } from '../store/schema/agents.ts';
import type { StoredIntent } from '../store/schema/intents.ts';
import { cancel } from './cancel.ts';
import { type Change, changeIntent, isHeld } from './change.ts';
import { askForApproval, askForSignature, isAuthorised } from './gates/authorise.ts';
import { deny, judgeAgain } from './gates/policy.ts';
import { rehearse } from './gates/rehearse.ts';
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

interface Cleared {
  decision: Decision;
  /** Only `envelope` takes a lane. For the first two, gates 4 and 5 are a rehearsal before a person is asked. */
  next: 'approval' | 'signature' | 'envelope' | 'entry';
}

/** Gates 1 to 3 for a stored intent. Null if it has ended here, or is held. */
async function clear(change: Change, intent: StoredIntent): Promise<Cleared | null> {
  // Before any judgement: in a restored database, a queued intent may have been paid.
  if (isHeld(change)) {
    await giveUpLane(change, intent);
    const dueAt = addSeconds(change.books.now, change.services.config.claimSeconds);
    await updateIntent(change.books.tx, intent, { waitingForLane: false, busyUntil: null, dueAt });
    return null;
  }
  if (!isStillValid(intent.intent)) {
    await moveIntent(change, intent, 'failed', {
      error: failure('invalid_intent', 'The stored intent is not valid.'),
    });
    return null;
  }
  // Revoking a key leaves an intent whose envelope is live, and the tail of a very long queue.
  if (intent.keyId !== null && (await isRevoked(change.books.tx, intent.keyId))) {
    await cancel(change, intent, 'The key that submitted it was revoked.');
    return null;
  }
  const decision = await judgeAgain(change, intent);
  if (decision.result === 'deny') {
    await deny(change, intent, decision.rule);
    return null;
  }
  if (!(await isAuthorised(change, intent, decision))) return { decision, next: 'approval' };
  if (isX402(intent)) return { decision, next: 'entry' };
  return {
    decision,
    next: personSigns(change.books.agent) && !intent.signerReady ? 'signature' : 'envelope',
  };
}

async function claim(change: Change, intent: StoredIntent, maySign: boolean): Promise<Claim | null> {
  const { books, services } = change;
  const { config } = services;
  const cleared = intent.status === 'queued' ? await clear(change, intent) : null;
  if (!cleared || (intent.busyUntil && intent.busyUntil > books.now)) return null;
  if ((cleared.next === 'envelope' || cleared.next === 'entry') && !maySign) {
    change.afterCommit(() => wake(services, intent.id));
    return null;
  }
  if (intent.attempts >= config.maxAttempts) {
    const last = intent.error?.message ?? 'The worker stopped each time.';
    await moveIntent(change, intent, 'dead_letter', {
      error: failure('retries_exhausted', `Gave up after ${intent.attempts} attempts. ${last}`),
    });
    return null;
  }

  let lane: string | null = null;
  if (cleared.next === 'envelope' && !books.agent.addressUnproved) {
    lane =
      ((await leasedLane(books.tx, intent.id)) ?? (await leaseLane(books.tx, intent, config.maxFee)))
        ?.address ?? null;
    if (lane === null) {
      await updateIntent(books.tx, intent, {
        waitingForLane: true,
        busyUntil: null,
        dueAt: addSeconds(books.now, LANE_WAIT_SECONDS),
      });
      // A lane may be freed before this commits, by someone who cannot see this intent waiting yet.
      change.afterCommit(() => handOutLanes(services));
      return null;
    }
  } else await giveUpLane(change, intent);

  const until = addSeconds(books.now, config.claimSeconds);
  const changes = { attempts: intent.attempts + 1, waitingForLane: false, busyUntil: until, dueAt: until };
  const sending = cleared.next === 'envelope' || cleared.next === 'entry';
  return {
    intent: await updateIntent(books.tx, intent, changes),
    agent: books.agent,
    lane,
    sending,
    at: books.now,
  };
}

async function commit(
  change: Change,
  intent: StoredIntent,
  claimed: Claim,
  snapshot: Snapshot | LedgerUnavailableError,
): Promise<ToSign | null> {
  const { books } = change;
  const lane = await leasedLane(books.tx, intent.id);
  const unmoved =
    intent.status === 'queued' &&
    !intent.waitingForLane &&
    intent.envelopeCount === claimed.intent.envelopeCount &&
    intent.approvalId === claimed.intent.approvalId &&
    (lane?.address ?? null) === claimed.lane;
  const cleared = unmoved ? await clear(change, intent) : null;
  if (!cleared) return null;

  const putAside = (why: Failure): Promise<null> => retryLater(change, intent, why).then(() => null);
  if (snapshot instanceof LedgerUnavailableError) return putAside(failure(snapshot.code, snapshot.message));
  if (books.now > addSeconds(claimed.at, MAX_SNAPSHOT_AGE_SECONDS)) return putAside(LAGGING);
  const signing = cleared.next === 'envelope' || cleared.next === 'entry';
  if (signing && !claimed.sending)
    return putAside(failure('policy_changed', 'Approval is no longer needed.'));

  const rehearsed = await rehearse(change, intent, lane, snapshot);
  if (!rehearsed) return null;
  const { envelope, simulation } = rehearsed;
  const passed = { decision: cleared.decision, simulation };
  if (signing && envelope) return storeEnvelope(change, intent, passed, envelope, snapshot);
  if (signing && isX402(intent))
    return { intent: await storeEntry(change, intent, passed, snapshot), envelope: null };
  const ask = cleared.next === 'approval' ? askForApproval : askForSignature;
  await ask(change, intent, cleared.decision, simulation);
  return null;
}

/** Gates 1 to 5, and the storing half of gate 6. Returns what is now live, if anything. */
export async function advance(
  services: Services,
  stored: StoredIntent,
  maySign: boolean,
): Promise<{ agent: Agent; live: ToSign } | null> {
  const claimed = await changeIntent(services, stored, SYSTEM, (change, intent) =>
    claim(change, intent, maySign),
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
    (change, intent) => commit(change, intent, claimed, snapshot),
    { sending: claimed.sending },
  );
  return live && { agent, live };
}
