import { isFinal } from '../../lib/core/status.ts';
import { decode, type Evidence } from './evidence.ts';

// Each check yields one sentence for each breach. These compare what Purser said with what the ledger did.

export function* once({ orders, payments }: Evidence) {
  for (const { name, stroops, guard, acknowledged } of orders) {
    const made = payments.filter((payment) => payment.successful && payment.stroops === stroops);
    if (made.length > 1)
      yield `${name} was paid ${made.length} times: ${made.map(({ hash }) => hash).join(', ')}`;
    if (guard === 'idempotency key' && acknowledged.size !== 1)
      yield `${name} was answered with ${acknowledged.size} intents`;
  }
}

export function* checked({ orders, payments, intents }: Evidence) {
  for (const { hash, agentId, destination, stroops, intentHash } of payments) {
    const order = orders.find((order) => order.stroops === stroops);
    if (!order || order.agentId !== agentId || order.destination !== destination)
      yield `nobody asked for ${hash}`;
    if (!intents.some((intent) => intent.intentHash === intentHash)) yield `${hash} names no intent`;
  }
}

export function* truthful({ orders, intents, payments, witnessed, outsider }: Evidence) {
  for (const id of orders.flatMap(({ acknowledged }) => [...acknowledged])) {
    if (!intents.some((intent) => intent.id === id)) yield `${id} was acknowledged and is gone`;
  }
  for (const { id, agentId, intentHash, status, txHash, ledger, fee, error } of intents) {
    if (witnessed.filter((change) => change.intentId === id && isFinal(change.status)).length > 1)
      yield `${id} ended twice`;
    if (!isFinal(status)) continue;
    const landed = payments.filter((payment) => payment.intentHash === intentHash);
    for (const { hash, successful, ...payment } of landed) {
      if (status !== (successful ? 'confirmed' : 'failed'))
        yield `${id} is ${status}, but ${hash} ${successful ? 'paid it' : 'failed in a ledger'}`;
      else if (txHash !== hash || ledger !== payment.ledger || fee !== payment.feeCharged)
        yield `${id} does not report the hash, ledger and fee of ${hash}`;
    }
    if (landed.length > 0) continue;
    const statuses = witnessed.filter((change) => change.intentId === id).map((change) => change.status);
    const gaveUpLane = statuses
      .slice(statuses.indexOf('signing'))
      .some((later) => later === 'dead_letter' || later === 'awaiting_approval');
    // A fault is never a reason to fail: only an empty account is, or a signer that said no.
    const hasCause =
      error?.code === 'signer_time_ceiling' ||
      error?.code === 'signer_daily_ceiling' ||
      (error?.code === 'signer_approval_used' && (outsider.hashes.size > 0 || gaveUpLane)) ||
      (error?.code === 'insufficient_balance' && outsider.drainedAgents.has(agentId));
    if (status === 'confirmed' || (status === 'failed' && !hasCause))
      yield `${id} is ${status} (${error?.code}) with nothing in a ledger`;
  }
}

/** An envelope that anyone outside has seen is given up only once it can no longer land. */
export function* proof({ witnessed, departures, applied, ledgerAtTurn, network }: Evidence) {
  for (const { intentId, status, txHash, formerTxHash: hash, turn } of witnessed) {
    const departure = departures.find((departure) => departure.hash === hash);
    if (!departure || (txHash === hash && (status === 'signing' || status === 'submitted'))) continue;
    const { source, sequence, timeBounds } = decode(departure.envelopeXdr);
    const newest = ledgerAtTurn[turn ?? -1] ?? 0;
    const sequenceGone = applied.some(({ ledger, envelopeXdr }) => {
      const other = decode(envelopeXdr);
      return ledger <= newest && other.source === source && BigInt(other.sequence) >= BigInt(sequence);
    });
    if (!sequenceGone && network.closeTime(newest) <= Number(timeBounds?.maxTime))
      yield `${intentId} became ${status} at ledger ${newest}, when ${hash} could still land`;
    if (txHash !== hash && applied.some((transaction) => transaction.hash === hash))
      yield `${intentId} gave up ${hash}, which is in a ledger`;
  }
}

export function* storedBeforeSent({ departures, witnessed }: Evidence) {
  for (const { hash, to, turnsEnded } of departures) {
    const status = to === 'signer' ? 'signing' : 'submitted';
    const stored = witnessed.find((change) => change.txHash === hash && change.status === status);
    if ((stored?.turn ?? Infinity) >= turnsEnded)
      yield `${hash} went to the ${to} before ${status} had committed`;
  }
}

export function* finishes({ intents }: Evidence) {
  for (const { id, status, error } of intents) {
    if (!isFinal(status)) yield `${id} is still ${status} (${error?.code ?? 'no error'})`;
  }
}
