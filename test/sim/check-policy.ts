import { toStroops } from '../../lib/core/amount.ts';
import { type Evidence, paid, sum } from './evidence.ts';

// These read the policy for themselves, and share no code with the engine that they judge.

/** Each entry into `signing`, with the policy in force then. */
function signings({ witnessed, intents, policies }: Evidence) {
  return witnessed
    .filter(({ status }) => status === 'signing')
    .map((change) => {
      const stored = intents.find(({ id }) => id === change.intentId);
      const { policy } =
        policies.find(
          ({ agentId, version }) => agentId === stored?.agentId && version === change.policyVersion,
        ) ?? {};
      if (stored?.intent.type !== 'payment' || !policy?.limits.XLM)
        throw new Error('A signing lacks its rows.');
      const { agentId, intentHash, intent } = stored;
      const named = policy.allowedDestinations.includes(intent.destination);
      const stroops = toStroops(intent.amount);
      return { ...change, agentId, intentHash, intent, stroops, named, policy, limits: policy.limits.XLM };
    });
}

export function* denyByDefault(evidence: Evidence) {
  for (const { intentId, intent, stroops, named, policy, limits, policyVersion } of signings(evidence)) {
    const signed = `${intentId} was signed under policy ${policyVersion}`;
    if (stroops > toStroops(limits.maxTxAmount)) yield `${signed}, above its maxTxAmount`;
    if (policy.blockedDestinations.includes(intent.destination)) yield `${signed}, which blocks its payee`;
    if (!named && policy.unknownDestination === 'deny') yield `${signed}, which does not name its payee`;
  }
}

export function* approved(evidence: Evidence) {
  for (const { intentId, intentHash, stroops, named, policy, limits, votes } of signings(evidence)) {
    if (votes.some(({ decision }) => decision === 'reject')) yield `${intentId} was signed after a rejection`;
    const { signedApprovalFrom } = evidence;
    if (
      signedApprovalFrom !== undefined &&
      stroops >= signedApprovalFrom &&
      !votes.some(({ signature }) => signature)
    )
      yield `${intentId} was signed without a pinned approver’s signature`;
    if (named && stroops < toStroops(limits.approvalThreshold)) continue;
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
    evidence.payments.filter(({ hash }) => hash === signing.txHash).map((payment) => ({ signing, payment })),
  );
  for (const [index, { signing, payment }] of landed.entries()) {
    const { limits, policy, agentId, intentId } = signing;
    const within = (period: string) =>
      landed
        .slice(0, index + 1)
        .map((earlier) => earlier.payment)
        .filter((earlier) => earlier.agentId === agentId && earlier.day.startsWith(period));
    const totals = [
      ['daily limit', sum(within(payment.day).map(paid)), limits.dailySpendingLimit],
      ['monthly limit', sum(within(payment.day.slice(0, 7)).map(paid)), limits.monthlySpendingLimit],
      ['fee limit', sum(within(payment.day).map(({ feeCharged }) => feeCharged)), policy.dailyFeeLimit],
    ] as const;
    for (const [name, total, limit] of totals) {
      if (limit !== undefined && total > toStroops(limit))
        yield `${intentId} took ${agentId} to ${total} stroops on ${payment.day}, past its ${name} of ${limit}`;
    }
  }
}

export function* stoppable({ witnessed }: Evidence) {
  for (const { intentId, status, stopped } of witnessed) {
    if (stopped && (status === 'signing' || status === 'submitted'))
      yield `${intentId} entered ${status} while stopped`;
  }
}
