import { isFinal } from '../../lib/core/status.ts';
import { decode, type Evidence } from './evidence.ts';
import { addressOf } from './keys.ts';

// Each check yields one sentence for each breach. These compare what Purser said with what the ledger did.

export function* once({ orders, transfers }: Evidence) {
  for (const order of orders) {
    const { name, guard, acknowledged } = order;
    const made = transfers.filter((transfer) => transfer.successful && transfer.order === order);
    if (made.length > 1)
      yield `${name} was paid ${made.length} times: ${made.map(({ hash }) => hash).join(', ')}`;
    if (guard === 'idempotency key' && acknowledged.size !== 1)
      yield `${name} was answered with ${acknowledged.size} intents`;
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

export function* truthful({ orders, intents, transfers, changes, outsider }: Evidence) {
  for (const { acknowledged, cancelled } of orders) {
    for (const id of acknowledged)
      if (!intents.some((intent) => intent.id === id)) yield `${id} was acknowledged and is gone`;
    for (const { intentId = '', hash } of transfers)
      if (cancelled.has(intentId)) yield `${intentId} was cancelled, and ${hash} landed`;
  }
  for (const { id, agentId, status, txHash, ledger, fee, error } of intents) {
    const statuses = changes.filter(({ intentId }) => intentId === id).map((change) => change.status);
    if (statuses.filter(isFinal).length > 1) yield `${id} ended twice`;
    if (!isFinal(status)) continue;
    const landed = transfers.filter(({ intentId }) => intentId === id);
    for (const { hash, successful, bySeller, ...transfer } of landed) {
      if (status !== (successful ? 'confirmed' : 'failed'))
        yield `${id} is ${status}, but ${hash} ${successful ? 'paid it' : 'failed in a ledger'}`;
      else if ((txHash !== hash && !bySeller) || ledger !== transfer.ledger || fee !== transfer.fee)
        yield `${id} does not report the hash, ledger and fee of ${hash}`;
    }
    if (landed.length > 0) continue;
    const gaveUpLane = statuses
      .slice(statuses.indexOf('signing'))
      .some((later) => later === 'dead_letter' || later === 'awaiting_approval');
    // A fault is never a reason to fail: only an empty account is, or a signer that said no.
    const hasCause =
      error?.code === 'signer_time_ceiling' ||
      error?.code === 'signer_daily_ceiling' ||
      (error?.code === 'signer_approval_used' && (outsider.hashes.size > 0 || gaveUpLane)) ||
      (['insufficient_balance', 'contract_failed'].includes(error?.code ?? '') &&
        outsider.drainedAgents.has(agentId));
    if (status === 'confirmed' || (status === 'failed' && !hasCause))
      yield `${id} is ${status} (${error?.code}) with nothing in a ledger`;
  }
}

/** An envelope that anyone outside has seen is given up only once it can no longer land. */
export function* proof({ changes, departures, applied, turnEnds, network }: Evidence) {
  for (const { intentId, status, txHash, formerTxHash: hash, turn } of changes) {
    const departure = departures.find((departure) => departure.hash === hash);
    if (!departure || (txHash === hash && (status === 'signing' || status === 'submitted'))) continue;
    const newest = turnEnds[turn]?.ledger ?? 0;
    const landed = applied.find((transaction) => transaction.hash === hash);
    if (landed && txHash !== hash) yield `${intentId} gave up ${hash}, which is in a ledger`;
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

export function* finishes({ intents }: Evidence) {
  for (const { id, status, error } of intents) {
    if (!isFinal(status)) yield `${id} is still ${status} (${error?.code ?? 'no error'})`;
  }
}
