import { toStroops } from '../../lib/core/amount.ts';
import {
  type Change,
  type Evidence,
  isForgotten,
  type Landed,
  monthOf,
  paid,
  sum,
  weekOf,
} from './evidence.ts';

// These read the policy for themselves, and share no code with the engine that they judge.

/** Each entry into `signing`, with its order and the policy in force then. */
function signings({ changes, orders }: Evidence) {
  return changes
    .filter(({ status }) => status === 'signing')
    .map((change) => {
      const order = orders.find(({ name }) => name === change.reason);
      const limits = change.policy.limits[order?.asset ?? ''];
      if (!order || !limits) throw new Error('A signing lacks its order or its limits.');
      const payee = change.policy.allowedDestinations
        .map((entry) => (typeof entry === 'string' ? { address: entry } : entry))
        .find(({ address }) => address === order.destination);
      return { ...change, order, payee, limits };
    });
}

export function* denyByDefault(evidence: Evidence) {
  for (const { intentId, order, payee, policy, limits } of signings(evidence)) {
    const signed = `${intentId} was signed under a policy`;
    if (order.stroops > toStroops(limits.maxTxAmount)) yield `${signed} whose maxTxAmount it is above`;
    if (policy.blockedDestinations.includes(order.destination)) yield `${signed} that blocks its payee`;
    if (!payee && policy.unknownDestination === 'deny') yield `${signed} that does not name its payee`;
  }
}

export function* approved(evidence: Evidence) {
  for (const { intentId, intentHash, order, payee, policy, limits, votes } of signings(evidence)) {
    if (votes.some(({ decision }) => decision === 'reject')) yield `${intentId} was signed after a rejection`;
    const signedFrom = evidence.signedApprovalFrom?.get(order.asset);
    // A batch is approved as a whole.
    const together = evidence.orders.filter(({ name }) =>
      evidence.changes.some((each) => each.intentHash === intentHash && each.reason === name),
    );
    const total = sum(together.filter(({ asset }) => asset === order.asset).map(({ stroops }) => stroops));
    if (signedFrom !== undefined && total >= signedFrom && !votes.some(({ signature }) => signature))
      yield `${intentId} was signed without a pinned approver’s signature`;
    if (payee && total < toStroops(limits.approvalThreshold)) continue;
    const genuine = votes.filter(({ subject }) =>
      evidence.approvalsGiven.some((given) => given.subject === subject && given.intentHash === intentHash),
    );
    const count = new Set(genuine.map(({ subject }) => subject)).size;
    if (count < policy.approvals.required)
      yield `${intentId} was signed with ${count} of ${policy.approvals.required} approvals`;
  }
}

/** A payment, with all that was signed before it and closed in its window, fits each limit that it was signed under. */
export function* bounded(evidence: Evidence) {
  const { scopes, turnEnds, databaseAheadMs } = evidence;
  const all = signings(evidence);
  // An auth entry has no hash. Only its intent's last signing was answered.
  const isLast = (signing: Change) =>
    all.findLast(({ intentId }) => intentId === signing.intentId) === signing;
  const landed = all.flatMap((signing) =>
    evidence.transfers
      .filter(
        ({ hash, intentId, bySeller }) =>
          intentId === signing.intentId && (bySeller ? isLast(signing) : hash === signing.txHash),
      )
      .map((transfer) => ({ signing, transfer })),
  );
  for (const [index, { signing, transfer }] of landed.entries()) {
    const { limits, payee, policy, order, intentId, turn } = signing;
    const { from, to, asset, day, closeTime } = transfer;
    // Purser cannot count what its only server denies, or what a restore has lost before it notices.
    const isHidden = (other: Landed) =>
      other.hidden ||
      (isForgotten(evidence, other) && !isForgotten(evidence, transfer) && !signing.reconciled);
    const soFar = landed
      .slice(0, index + 1)
      .map((earlier) => earlier.transfer)
      .filter((other) => other === transfer || !isHidden(other));
    const began = turnEnds[turn]?.began ?? 0;
    const isUndone = (since: number) =>
      evidence.restores.some((lost) => lost.from < since && since <= lost.to && lost.to < began);
    const own = soFar.filter((other) => other.from === from);
    const bounds = [
      { name: 'agent', limits, spends: own },
      { name: 'payee', limits: payee?.limits?.[asset], spends: own.filter((other) => other.to === to) },
      ...scopes
        .filter(({ orders, since }) => orders.includes(order) && since <= began && !isUndone(since))
        .map(({ name, limits, orders }) => ({
          name,
          limits: limits[asset],
          spends: soFar.filter((other) => orders.some((within) => within === other.order)),
        })),
    ];
    const windows: Record<string, (other: Landed) => boolean> = {
      // Only the database's clock can say that an hour has passed.
      hourlySpendingLimit: (other) => (closeTime - other.closeTime) * 1000 < 3_600_000 - databaseAheadMs,
      dailySpendingLimit: (other) => other.day === day,
      weeklySpendingLimit: (other) => weekOf(other.day) === weekOf(day),
      monthlySpendingLimit: (other) => monthOf(other.day) === monthOf(day),
      totalSpendingLimit: () => true,
    };
    for (const { name, limits = {}, spends } of bounds) {
      for (const [window, holds] of Object.entries(windows)) {
        const limit = (limits as Record<string, string | undefined>)[window];
        const total = sum(spends.filter((other) => other.asset === asset && holds(other)).map(paid));
        if (limit !== undefined && total > toStroops(limit))
          yield `${intentId} took its ${name} to ${total} stroops on ${day}, past a ${window} of ${limit}`;
      }
    }
    const fees = sum(own.filter((other) => other.day === day).map(({ fee }) => fee));
    if (transfer.fee > 0n && fees > toStroops(policy.dailyFeeLimit))
      yield `${intentId} took ${order.agentId} to ${fees} stroops of fees on ${day}, past ${policy.dailyFeeLimit}`;
  }
}

/** Steps share a transaction, in which a later one may pause the agent. Only the records show their order. */
function cameBeforePause({ activity, kept, lostRecords }: Evidence, change: Evidence['changes'][number]) {
  const { intentId, status, txHash } = change;
  const records = kept.includes(change) ? activity.map(({ record }) => record) : lostRecords;
  return records.some(
    (halt) =>
      halt.event === 'agent.halted' &&
      records.some(
        (each) =>
          each.intentId === intentId &&
          each.txHash === txHash &&
          each.event === `intent.${status}` &&
          each.agentId === halt.agentId &&
          each.time === halt.time &&
          each.sequence < halt.sequence,
      ),
  );
}

export function* stoppable(evidence: Evidence) {
  for (const change of evidence.changes) {
    const { intentId, status, killed, paused, held } = change;
    const isSending = status === 'signing' || status === 'submitted';
    if (isSending && (killed || (paused && !cameBeforePause(evidence, change))))
      yield `${intentId} entered ${status} while stopped`;
    if (held && status === 'signing') yield `${intentId} entered signing during a hold`;
  }
}
