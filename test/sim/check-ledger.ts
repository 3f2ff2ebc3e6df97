import { isFinal } from '../../lib/core/status.ts';
import { decode } from './envelopes.ts';
import { type Evidence, sum } from './evidence.ts';
import { addressOf } from './keys.ts';

// Each check yields one sentence for each breach. These compare what Purser said with what the ledger did.

export function* once({ orders, transfers, kept }: Evidence) {
  for (const order of orders) {
    const { name, guard, acknowledged } = order;
    const made = transfers.filter((transfer) => transfer.successful && transfer.order === order);
    if (made.length > 1)
      yield `${name} was paid ${made.length} times: ${made.map(({ hash }) => hash).join(', ')}`;
    const named = [...acknowledged].filter((id) => kept.some(({ intentId }) => intentId === id));
    if (guard === 'idempotency key' && ((acknowledged.size === 0 && !order.refused) || named.length > 1))
      yield `${name} was answered with ${named.length} intents`;
  }
}

export function* checked({ transfers, changes }: Evidence) {
  for (const { hash, from, to, asset, order, intentId } of transfers) {
    if (!order || from !== addressOf(order.agentId) || to !== order.destination || asset !== order.asset)
      yield `nobody asked for ${hash}`;
    else if (!changes.some((change) => change.intentId === intentId && change.reason === order.name))
      yield `${hash} is of no intent of ${order.name}`;
  }
}

/** What Purser answered stands. A restore may lose an intent, or a cancel that the signer could not be told of. */
function* answersStand({ orders, intents, transfers, changes, kept }: Evidence) {
  for (const { acknowledged, cancelled } of orders) {
    for (const id of acknowledged) {
      const admission = changes.find(({ intentId }) => intentId === id);
      const isLost = admission && !kept.includes(admission);
      if (!isLost && !intents.some((intent) => intent.id === id)) yield `${id} was acknowledged and is gone`;
    }
    for (const { intentId = '', hash, denied, packed, successful } of transfers) {
      if (packed && !successful) continue;
      const isKept = kept.some((change) => change.intentId === intentId && change.status === 'cancelled');
      if (cancelled.has(intentId) && (isKept || cancelled.get(intentId)) && !denied)
        yield `${intentId} was cancelled, and ${hash} landed`;
    }
  }
}

/** After a restore, some of a pack's rows may be lost for good. */
function* packsShareFees({ transfers, intents, restores }: Evidence) {
  for (const { hash, fee, packed, denied } of transfers) {
    if (!packed || fee === 0n) continue;
    const shares = sum(intents.map((intent) => (intent.txHash === hash && intent.fee) || 0n));
    if (restores.length > 0 || denied ? shares > fee : shares !== fee)
      yield `the rows of ${hash} report ${shares} of its fee of ${fee}`;
  }
}

export function* truthful(evidence: Evidence) {
  yield* answersStand(evidence);
  yield* packsShareFees(evidence);
  const { intents, transfers, kept, outsider, restores } = evidence;
  for (const { id, agentId, intent, status, txHash, ledger, fee, error, batchId } of intents) {
    if (kept.filter((change) => change.intentId === id && isFinal(change.status)).length > 1)
      yield `${id} ended twice`;
    if (!isFinal(status)) continue;
    const ofOrder = transfers.filter(({ order }) => order?.name === intent.reason);
    // After a restore, a repeated request ends with the transaction of the intent that was lost.
    // A row outlives a pack that another made fail.
    const landed = ofOrder.filter(
      ({ intentId, hash, packed, successful }) =>
        (intentId === id && (successful || !packed)) || hash === txHash,
    );
    const isDrained = outsider.drainedAgents.has(agentId);
    const isGone = 'destination' in intent && outsider.gonePayees.has(intent.destination);
    for (const { hash, successful, bySeller, denied, ...transfer } of landed) {
      if (denied && ledger === null) continue;
      if (status !== (successful ? 'confirmed' : 'failed'))
        yield `${id} is ${status}, but ${hash} ${successful ? 'paid it' : 'failed in a ledger'}`;
      else if (
        (txHash !== hash && !bySeller) ||
        ledger !== transfer.ledger ||
        (!transfer.packed && fee !== transfer.fee)
      )
        yield `${id} does not report the hash, ledger and fee of ${hash}`;
      else if (transfer.packed && !successful && !isDrained && !isGone)
        yield `${id} failed for another row’s fault`;
    }
    if (landed.length > 0) continue;
    // A fault is never a reason to fail: only an empty account is, a payee that left, a signer that said no, or an earlier payment.
    const causes: Record<string, boolean> = {
      signer_time_ceiling: true,
      signer_daily_ceiling: true,
      // A batch's signed approval is for each row's first pair alone.
      signer_approval_used:
        batchId !== null &&
        (outsider.hashes.size > 0 || restores.length > 0 || ofOrder.some(({ denied }) => denied)),
      insufficient_balance: isDrained,
      contract_failed: isDrained,
      destination_not_found: isGone,
      destination_no_trustline: isGone,
      already_paid: ofOrder.some(({ successful }) => successful),
    };
    if (status === 'confirmed' || (status === 'failed' && !causes[error?.code ?? '']))
      yield `${id} is ${status} (${error?.code}) with nothing in a ledger`;
  }
}

/** An envelope that anyone outside has seen is given up only once it can no longer land. */
export function* proof({
  changes,
  departures,
  applied,
  turnEnds,
  network,
  transfers,
  signedBefore,
}: Evidence) {
  for (const { intentId, status, txHash, formerTxHash: hash, turn } of changes) {
    const departure = departures.find((departure) => departure.hash === hash);
    if (!departure || (txHash === hash && (status === 'signing' || status === 'submitted'))) continue;
    if (transfers.some((transfer) => transfer.hash === hash && transfer.denied)) continue;
    const wasSent = departures.some((other) => other.hash === hash && other.to === 'ledger');
    if (signedBefore.has(departure.hash) && !wasSent) continue;
    const newest = turnEnds[turn]?.ledger ?? 0;
    const landed = applied.find((transaction) => transaction.hash === hash);
    const isFailedPack = transfers.some((each) => each.hash === hash && each.packed && !each.successful);
    if (landed && txHash !== hash && !isFailedPack) yield `${intentId} gave up ${hash}, which is in a ledger`;
    if (landed && landed.ledger <= newest) continue;
    const { source, sequence, timeBounds } = decode(departure.envelopeXdr);
    const sequenceGone = applied.some(
      ({ ledger, envelope }) =>
        ledger <= newest && envelope.source === source && BigInt(envelope.sequence) >= BigInt(sequence),
    );
    if (!sequenceGone && network.closeTime(newest) <= Number(timeBounds?.maxTime))
      yield `${intentId} became ${status} at ledger ${newest}, when ${hash} could still land`;
  }
}

export function* storedBeforeSent({ departures, changes, turnEnds }: Evidence) {
  for (const { hash, to, turnsEnded } of departures) {
    const status = to === 'signer' ? 'signing' : 'submitted';
    const stored = changes.find((change) => change.txHash === hash && change.status === status);
    if ((turnEnds[stored?.turn ?? -1]?.after ?? Infinity) >= turnsEnded)
      yield `${hash} went to the ${to} before ${status} had committed`;
  }
}

const PROMPT_LEDGERS = 2;

/** Expiry would bring a missed ledger's transactions to light in the end, so only the delay shows it. */
export function* prompt({ transfers, changes, turnEnds, network, firstFaultAt }: Evidence) {
  for (const { hash, ledger, bySeller } of transfers) {
    const end = changes.find(({ txHash, status }) => txHash === hash && isFinal(status));
    const late = (turnEnds[end?.turn ?? -1]?.ledger ?? 0) - ledger;
    if (
      !bySeller &&
      late > PROMPT_LEDGERS &&
      network.closeTime(ledger + PROMPT_LEDGERS + 1) * 1000 < firstFaultAt
    )
      yield `${hash} was recorded ${late} ledgers after it landed, with no fault to blame`;
  }
}

export function* finishes({ intents }: Evidence) {
  for (const { id, status, error } of intents) {
    if (!isFinal(status)) yield `${id} is still ${status} (${error?.code ?? 'no error'})`;
  }
}
