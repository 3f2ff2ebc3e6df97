import { toStroops } from '../../lib/core/amount.ts';
import { type Evidence, paid, sum } from './evidence.ts';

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
    if (signedFrom !== undefined && order.stroops >= signedFrom && !votes.some(({ signature }) => signature))
      yield `${intentId} was signed without a pinned approver’s signature`;
    if (payee && order.stroops < toStroops(limits.approvalThreshold)) continue;
    const genuine = votes.filter(({ subject }) =>
      evidence.approvalsGiven.some((given) => given.subject === subject && given.intentHash === intentHash),
    );
    const count = new Set(genuine.map(({ subject }) => subject)).size;
    if (count < policy.approvals.required)
      yield `${intentId} was signed with ${count} of ${policy.approvals.required} approvals`;
  }
}

/** A payment, with all that was signed before it and closed on its day, fits the limits that it was signed under. */
export function* bounded(evidence: Evidence) {
  const landed = signings(evidence).flatMap((signing) =>
    evidence.transfers
      .filter(
        ({ hash, intentId, bySeller }) =>
          intentId === signing.intentId && (bySeller || hash === signing.txHash),
      )
      .map((transfer) => ({ signing, transfer })),
  );
  for (const [index, { signing, transfer }] of landed.entries()) {
    const { limits, policy, order, intentId } = signing;
    const within = (period: string) =>
      landed
        .slice(0, index + 1)
        .map((earlier) => earlier.transfer)
        .filter(({ from, day }) => from === transfer.from && day.startsWith(period));
    const spent = (period: string) =>
      sum(
        within(period)
          .filter(({ asset }) => asset === order.asset)
          .map(paid),
      );
    const totals = [
      ['daily limit', spent(transfer.day), limits.dailySpendingLimit],
      ['monthly limit', spent(transfer.day.slice(0, 7)), limits.monthlySpendingLimit],
      [
        'fee limit',
        transfer.bySeller ? 0n : sum(within(transfer.day).map(({ fee }) => fee)),
        policy.dailyFeeLimit,
      ],
    ] as const;
    for (const [name, total, limit] of totals) {
      if (limit !== undefined && total > toStroops(limit))
        yield `${intentId} took ${order.agentId} to ${total} stroops on ${transfer.day}, past its ${name} of ${limit}`;
    }
  }
}

export function* stoppable({ changes }: Evidence) {
  for (const { intentId, status, stopped, held } of changes) {
    if (stopped && (status === 'signing' || status === 'submitted'))
      yield `${intentId} entered ${status} while stopped`;
    if (held && status === 'signing') yield `${intentId} entered signing during a hold`;
  }
}
