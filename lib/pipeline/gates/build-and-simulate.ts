import { feeBudgetOf } from '../../budgets/budget.ts';
import { addressOf, personSigns } from '../../db/agents.ts';
import type { Envelope } from '../../db/schema/attempts.ts';
import { asPack, type Lane, type Pack } from '../../db/schema/intents.ts';
import { planOf } from '../../kinds/kinds.ts';
import { MAX_OPERATIONS, packHash } from '../../kinds/pack.ts';
import { dayOf, startOfDay } from '../../policy/windows.ts';
import { numbersLeft } from '../../settlement/attempts.ts';
import { hasFitChannel, OWNER_SHARES } from '../../settlement/lanes.ts';
import { AWAITING_CHANNEL, endRest, retryLater } from '../retry.ts';
import { failure } from '../status.ts';
import { stopwatch } from '../timings.ts';
import type { UnitOfWork } from '../unit-of-work.ts';
import { ownMinTime } from '../wallet-address.ts';
import { bidFor } from './bid.ts';
import { buildEnvelope, type Built, type EnvelopePlan, operationsForAll } from './build.ts';
import { NO_FEE_PAYER } from './partner.ts';
import { fitFee, sift } from './sift.ts';
import { simulatePack } from './simulate.ts';
import { ledgerOf, type Snapshot } from './snapshot.ts';

// Gates 4 and 5 together, under the agent's lock, so that two payments cannot both count on one balance.

export interface Simulated {
  /** Those that passed, each with its own `simulation`. */
  pack: Pack;
  /** Null for an auth entry, which has no envelope of ours. */
  envelope: (Built & EnvelopePlan) | null;
}

async function timeBounds(
  { locked, services }: UnitOfWork,
  pack: Pack,
  { head }: Snapshot,
): Promise<{ minTime: number; maxTime: number }> {
  const [{ id, intent, intentHash }] = pack;
  // It must not settle on a day that a budget has already left behind.
  let minTime = 0;
  for (const asset of new Set([feeBudgetOf(intent), ...pack.flatMap((each) => planOf(each.intent).assets)]))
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
  pack: Pack,
  source: string,
  snapshot: Snapshot,
  kept: Envelope | null,
): Promise<Simulated['envelope']> {
  const [{ intent, intentHash }, ...riders] = pack;
  const operations = operationsForAll(
    pack.map((each) => each.intent),
    addressOf(unit.locked.agent),
    snapshot,
  );
  const first = (snapshot.accounts.get(source)?.sequence ?? 0n) + 1n;
  const { next, last } = kept
    ? numbersLeft(kept)
    : { next: first, last: first + BigInt(pack.length < MAX_OPERATIONS ? riders.length : 0) };
  const bumpTo = last > next ? last : null;
  // A fee bump counts as one more operation.
  const bumps = snapshot.partner?.paysFee ? 1 : 0;
  const bid = await bidFor(unit, pack, snapshot, operations.length + (bumpTo ? 1 : 0) + bumps);
  if (bid === null) return null;
  const plan: EnvelopePlan = {
    networkPassphrase: unit.services.config.networkPassphrase,
    intent,
    intentHash: packHash(intentHash, riders),
    operations,
    contract: snapshot.contract,
    source,
    sourceSequence: next - 1n,
    bumpTo,
    bid,
    ...(await timeBounds(unit, pack, snapshot)),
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

/**
 * Builds and simulates on the lane, or without one on the agent's own account, and again without any intent that
 * did not pass. Each of those has been failed, denied or put aside. Null if none is left.
 */
export async function buildAndSimulate(
  unit: UnitOfWork,
  given: Pack,
  lane: Lane | null,
  snapshot: Snapshot,
  kept: Envelope | null = null,
): Promise<Simulated | null> {
  const { locked, services } = unit;
  const pack = kept ? given : fitFee(unit, given, snapshot);
  const [lead, ...riders] = pack;
  const agentAddress = addressOf(locked.agent);
  const source = lane?.address ?? agentAddress;
  const isEntry = planOf(lead.intent).carrier.type === 'entry';
  const [ids, elapsed] = [pack.map(({ id }) => id), stopwatch()];
  const envelope = isEntry ? null : await build(unit, pack, source, snapshot, kept);
  const builtIn = elapsed();
  locked.gateTimes.add(ids, 'build', builtIn);
  if (!envelope && !isEntry) return null;

  if (lane && envelope && !kept && isTooDear(unit, lane, envelope.fee)) {
    await retryLater(unit, [{ ...lead, ownLane: true }], TOO_DEAR);
    return null;
  }
  const results = simulatePack({
    intent: lead.intent,
    riders: riders.map(({ intent }) => intent),
    envelopeXdr: envelope?.xdr ?? null,
    networkPassphrase: services.config.networkPassphrase,
    agentAddress,
    snapshot,
    inFlight: await locked.inFlight(ledgerOf(snapshot)),
    laneLastLedger: lane?.lastLedger ?? 0,
    channelKey: source === agentAddress ? null : locked.channelKey,
    now: locked.now,
  });

  locked.gateTimes.add(ids, 'simulate', elapsed() - builtIn);
  // A batch's rows wait for funds instead.
  const mayMove = lane && !kept && !lead.ownLane && lead.batchId === null;
  const isUnpaid = results.some((result) => result.outcome === 'fail' && result.error === NO_FEE_PAYER);
  if (mayMove && isUnpaid && (await hasFitChannel(locked.tx, locked.agent.ownerId, services.config.maxFee))) {
    await retryLater(unit, pack, AWAITING_CHANNEL);
    return null;
  }
  const passed = asPack(await sift(unit, pack, results, snapshot, source));
  if (!passed) return null;
  if (passed.length < pack.length) return buildAndSimulate(unit, passed, lane, snapshot, kept);
  await endRest(unit, lead);
  return { pack: passed, envelope };
}
