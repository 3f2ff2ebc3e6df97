import { assetsOf } from '../../intent/outflow.ts';
import type { Simulation } from '../../intent/record.ts';
import { addressOf, personSigns } from '../../store/agents.ts';
import { dayOf, feeBudgetOf, startOfDay } from '../../store/budget.ts';
import { readDeployment } from '../../store/deployment.ts';
import { noteSpendable, OWNER_SHARES } from '../../store/lanes.ts';
import { updateIntent } from '../../store/intents.ts';
import type { Lane, StoredIntent } from '../../store/schema/intents.ts';
import { ownMinTime } from '../agents/wallet-address.ts';
import type { Change } from '../change.ts';
import { retryLater } from '../retry.ts';
import { failure, moveIntent } from '../status.ts';
import { bidFor } from './bid.ts';
import { buildEnvelope, type Built, type EnvelopePlan, operationsFor } from './build.ts';
import { CHANNEL_UNUSABLE, LAGGING, simulate } from './simulate.ts';
import { readInFlight, type Snapshot } from './snapshot.ts';

// Gates 4 and 5 together, under the agent's lock, so that two payments cannot both count on one balance.

export interface Rehearsed {
  /** Null for x402, which has no envelope of ours. */
  envelope: (Built & EnvelopePlan) | null;
  simulation: Simulation;
}

async function timeBounds(
  { books, services }: Change,
  { intent, intentHash }: StoredIntent,
  { head }: Snapshot,
): Promise<{ minTime: number; maxTime: number }> {
  // It must not settle on a day that a budget has already left behind.
  let minTime = 0;
  for (const asset of [feeBudgetOf(intent), ...assetsOf(intent)])
    minTime = Math.max(minTime, startOfDay((await books.budget(asset)).day).getTime() / 1000);
  if (books.agent.addressUnproved) minTime = ownMinTime(intentHash, minTime, head.closeTime);
  const now = Math.max(minTime, head.closeTime, Math.floor(books.now.getTime() / 1000));
  const { walletTimeoutSeconds, txTimeoutSeconds } = services.config;
  return { minTime, maxTime: now + (personSigns(books.agent) ? walletTimeoutSeconds : txTimeoutSeconds) };
}

async function build(
  change: Change,
  stored: StoredIntent,
  source: string,
  snapshot: Snapshot,
): Promise<Rehearsed['envelope']> {
  const { intent, intentHash } = stored;
  const operations = operationsFor(intent, addressOf(change.books.agent), snapshot);
  const bid = await bidFor(change, stored, snapshot, operations.length);
  if (bid === null) return null;
  const plan: EnvelopePlan = {
    networkPassphrase: change.services.config.networkPassphrase,
    intent,
    intentHash,
    operations,
    contract: snapshot.contract,
    source,
    sourceSequence: snapshot.accounts.get(source)?.sequence ?? 0n,
    bid,
    ...(await timeBounds(change, stored, snapshot)),
  };
  return { ...plan, ...buildEnvelope(plan) };
}

const TOO_DEAR = failure(
  'channel_unusable',
  'This costs more than a channel pays. It waits for the agent’s own account.',
);

/** A lease allows for a bid of `MAX_FEE`. What a call's resources add must fit in the owner's share. */
function isTooDear({ books, services }: Change, lane: Lane, fee: bigint): boolean {
  if (lane.agentId !== null || fee <= services.config.maxFee) return false;
  const paid = lane.feesDay === dayOf(books.now) ? new Map(Object.entries(lane.feesByOwner)) : undefined;
  return (BigInt(paid?.get(books.agent.ownerId) ?? 0) + fee) * OWNER_SHARES > (lane.spendable ?? 0n);
}

/** What was done on the ledger just before the intent was sent, or approved, may be missing from an older one. */
const predates = ({ head }: Snapshot, { updatedAt }: StoredIntent): boolean =>
  head.closeTime < Math.floor(updatedAt.getTime() / 1000);

/**
 * Builds and simulates on the lane, or without one on the agent's own account. Null means that it did
 * not pass, and that the intent has been failed, denied or put aside.
 */
export async function rehearse(
  change: Change,
  stored: StoredIntent,
  lane: Lane | undefined,
  snapshot: Snapshot,
): Promise<Rehearsed | null> {
  const { books, services } = change;
  const { intent } = stored;
  const agentAddress = addressOf(books.agent);
  const source = lane?.address ?? agentAddress;
  const envelope = intent.type === 'x402' ? null : await build(change, stored, source, snapshot);
  if (!envelope && intent.type !== 'x402') return null;

  if (lane && envelope && isTooDear(change, lane, envelope.fee)) {
    await retryLater(change, await updateIntent(books.tx, stored, { ownLane: true }), TOO_DEAR);
    return null;
  }
  const result = simulate({
    intent,
    envelopeXdr: envelope?.xdr ?? null,
    networkPassphrase: services.config.networkPassphrase,
    agentAddress,
    snapshot,
    inFlight: await readInFlight(books.tx, stored.agentId, snapshot),
    laneLastLedger: lane?.lastLedger ?? 0,
    channelKey: source === agentAddress ? null : (await readDeployment(books.tx)).channelKey,
    now: books.now,
  });

  if (result.outcome === 'pass') return { envelope, simulation: result.simulation };
  if (result.outcome === 'fail' && predates(snapshot, stored)) {
    const message = `Waiting for a ledger as new as this intent. By the last one it would fail: ${result.error.message}`;
    await retryLater(change, stored, { ...LAGGING, message });
  } else if (result.outcome === 'fail')
    await moveIntent(change, stored, 'failed', { simulation: result.simulation, error: result.error });
  else {
    // No longer leased out, until the sweeper sees that it is fit again.
    if (result.error === CHANNEL_UNUSABLE) await noteSpendable(books.tx, source, 0n);
    await retryLater(change, stored, result.error);
  }
  return null;
}
