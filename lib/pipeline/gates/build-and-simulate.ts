import { dayOf, feeBudgetOf, startOfDay } from '../../budgets/budget.ts';
import type { Simulation } from '../../core/status.ts';
import { addressOf, personSigns } from '../../db/agents.ts';
import type { Envelope } from '../../db/schema/attempts.ts';
import type { Lane, StoredIntent } from '../../db/schema/intents.ts';
import { planOf } from '../../kinds/kinds.ts';
import { noteSpendable, OWNER_SHARES } from '../../settlement/lanes.ts';
import { retryLater } from '../retry.ts';
import { failure, moveIntent } from '../status.ts';
import { stopwatch } from '../timings.ts';
import type { UnitOfWork } from '../unit-of-work.ts';
import { ownMinTime } from '../wallet-address.ts';
import { bidFor } from './bid.ts';
import { buildEnvelope, type Built, type EnvelopePlan, operationsFor } from './build.ts';
import { CHANNEL_UNUSABLE, LAGGING, simulate } from './simulate.ts';
import { ledgerOf, type Snapshot } from './snapshot.ts';

// Gates 4 and 5 together, under the agent's lock, so that two payments cannot both count on one balance.

export interface Simulated {
  /** Null for an auth entry, which has no envelope of ours. */
  envelope: (Built & EnvelopePlan) | null;
  simulation: Simulation;
}

async function timeBounds(
  { locked, services }: UnitOfWork,
  { id, intent, intentHash }: StoredIntent,
  { head }: Snapshot,
): Promise<{ minTime: number; maxTime: number }> {
  // It must not settle on a day that a budget has already left behind.
  let minTime = 0;
  for (const asset of [feeBudgetOf(intent), ...planOf(intent).assets])
    minTime = Math.max(minTime, startOfDay((await locked.budget(asset)).day).getTime() / 1000);
  if (locked.agent.addressUnproved) minTime = ownMinTime(intentHash, minTime, head.closeTime);
  const now = Math.max(minTime, head.closeTime, Math.floor(locked.now.getTime() / 1000));
  const { walletTimeoutSeconds, txTimeoutSeconds } = services.config;
  const maxTime = now + (personSigns(locked.agent) ? walletTimeoutSeconds : txTimeoutSeconds);
  // A rebuild within the same second must not be the same bytes.
  return { minTime, maxTime: maxTime + Number(maxTime === locked.stateOf(id).attempt?.maxTime) };
}

async function build(
  unit: UnitOfWork,
  stored: StoredIntent,
  source: string,
  snapshot: Snapshot,
  kept: Envelope | null,
): Promise<Simulated['envelope']> {
  const { intent, intentHash } = stored;
  const operations = operationsFor(intent, addressOf(unit.locked.agent), snapshot);
  // A fee bump counts as one more operation.
  const bumps = snapshot.partner?.paysFee ? 1 : 0;
  const bid = await bidFor(unit, stored, snapshot, operations.length + bumps);
  if (bid === null) return null;
  const plan: EnvelopePlan = {
    networkPassphrase: unit.services.config.networkPassphrase,
    intent,
    intentHash,
    operations,
    contract: snapshot.contract,
    source,
    sourceSequence: kept ? kept.nonce - 1n : (snapshot.accounts.get(source)?.sequence ?? 0n),
    bid,
    ...(await timeBounds(unit, stored, snapshot)),
  };
  // Gate 5 fails one whose deadline has passed, and needs an envelope for that.
  plan.maxTime = Math.min(plan.maxTime, Math.max(planOf(intent).deadline ?? Infinity, plan.minTime));
  const built = buildEnvelope(plan);
  return { ...plan, ...built, fee: built.fee + bid * BigInt(bumps) };
}

const TOO_DEAR = failure(
  'channel_unusable',
  'This costs more than a channel pays. It waits for the agent’s own account.',
);

/** A lease allows for a bid of `MAX_FEE`. What a call's resources add must fit in the owner's share. */
function isTooDear({ locked, services }: UnitOfWork, lane: Lane, fee: bigint): boolean {
  if (lane.agentId !== null || fee <= services.config.maxFee) return false;
  const paid = lane.feesDay === dayOf(locked.now) ? new Map(Object.entries(lane.feesByOwner)) : undefined;
  return (BigInt(paid?.get(locked.agent.ownerId) ?? 0) + fee) * OWNER_SHARES > (lane.spendable ?? 0n);
}

/** What was done on the ledger just before the intent was sent, or approved, may be missing from an older one. */
const predates = ({ head }: Snapshot, { updatedAt }: StoredIntent): boolean =>
  head.closeTime < Math.floor(updatedAt.getTime() / 1000);

/**
 * Builds and simulates on the lane, or without one on the agent's own account. Null means that it did
 * not pass, and that the intent has been failed, denied or put aside.
 */
export async function buildAndSimulate(
  unit: UnitOfWork,
  stored: StoredIntent,
  lane: Lane | null,
  snapshot: Snapshot,
  kept: Envelope | null = null,
): Promise<Simulated | null> {
  const { locked, services } = unit;
  const { intent } = stored;
  const agentAddress = addressOf(locked.agent);
  const source = lane?.address ?? agentAddress;
  const isEntry = planOf(intent).carrier.type === 'entry';
  const elapsed = stopwatch();
  const envelope = isEntry ? null : await build(unit, stored, source, snapshot, kept);
  const builtIn = elapsed();
  locked.gateTimes.add([stored.id], 'build', builtIn);
  if (!envelope && !isEntry) return null;

  if (lane && envelope && !kept && isTooDear(unit, lane, envelope.fee)) {
    retryLater(unit, locked.saveIntent(stored, { ownLane: true }), TOO_DEAR);
    return null;
  }
  const result = simulate({
    intent,
    envelopeXdr: envelope?.xdr ?? null,
    networkPassphrase: services.config.networkPassphrase,
    agentAddress,
    snapshot,
    inFlight: await locked.inFlight(ledgerOf(snapshot)),
    laneLastLedger: lane?.lastLedger ?? 0,
    channelKey: source === agentAddress ? null : locked.channelKey,
    now: locked.now,
  });

  locked.gateTimes.add([stored.id], 'simulate', elapsed() - builtIn);
  if (result.outcome === 'pass') return { envelope, simulation: result.simulation };
  if (result.outcome === 'fail' && predates(snapshot, stored)) {
    const message = `Waiting for a ledger as new as this intent. By the last one it would fail: ${result.error.message}`;
    retryLater(unit, stored, { ...LAGGING, message });
  } else if (result.outcome === 'fail')
    await moveIntent(unit, stored, 'failed', { simulation: result.simulation, error: result.error });
  else {
    // No longer leased out, until the sweeper sees that it is fit again.
    if (result.error === CHANNEL_UNUSABLE) await noteSpendable(locked.tx, source, 0n);
    retryLater(unit, stored, result.error);
  }
  return null;
}
